/** The SVG overlay of a plane: the crosshair, the sphere, marks and the outlines of regions. */

import { createSvg } from "../dom";
import type { Vec2, Vec3 } from "../layouts";
import { type Raster, SlicePlane, type ViewPlane } from "./planes";
import type { ViewState } from "./state";
import type { Voxels } from "./voxels";

export interface Mark {
  voxel: Vec3;
  label: string;
  style: "mark" | "chosen" | "truth";
}

export interface Annotations {
  marks: Mark[];
  /** Bit n of a voxel says whether it is in a region of colour n. */
  regions: Voxels | null;
}

const GAP_PX = 14;
const FAR_PX = 10_000;
const MARK_PX = 12;
const MARK_DEPTH_MM = 10;

/** Return one SVG outline path for each bit of `codes`, in raster pixels. */
function buildOutlinePaths({ codes, width, height }: Raster): string[] {
  const paths: string[] = [];
  const getCode = (x: number, y: number) =>
    x < 0 || y < 0 || x >= width || y >= height ? 0 : codes[y * width + x];
  const addEdge = (changed: number, x: number, y: number, edge: string) => {
    for (let bit = 0; changed >> bit; bit++) {
      if ((changed >> bit) & 1) paths[bit] = `${paths[bit] ?? ""}M${x} ${y}${edge}`;
    }
  };
  for (let y = 0; y <= height; y++) {
    for (let x = 0; x <= width; x++) {
      addEdge(getCode(x, y) ^ getCode(x - 1, y), x, y, "v1");
      addEdge(getCode(x, y) ^ getCode(x, y - 1), x, y, "h1");
    }
  }
  return paths;
}

export function buildOverlay(
  plane: ViewPlane,
  view: ViewState,
  { marks, regions }: Annotations,
  toScreen: (positionMm: Vec2) => Vec2,
  pxPerMm: number,
): SVGElement[] {
  const shapes: SVGElement[] = [];
  const [left, top] = toScreen([0, 0]);
  const [right, bottom] = toScreen(plane.extentMm);
  if (regions && plane instanceof SlicePlane) {
    const raster = plane.extractRaster(regions, view.cursor);
    const stretch = `${(right - left) / raster.width} ${(bottom - top) / raster.height}`;
    const transform = `translate(${left} ${top}) scale(${stretch})`;
    buildOutlinePaths(raster).forEach((d, bit) => {
      shapes.push(createSvg("path", { d, transform, class: `region region-${bit}` }));
    });
  }
  if (view.crosshairs) {
    const [x, y] = toScreen(plane.toPlaneMm(view.cursor));
    const armPx = plane instanceof SlicePlane ? FAR_PX : GAP_PX * 2;
    const d =
      `M${Math.max(left, x - armPx)} ${y}H${x - GAP_PX}M${x + GAP_PX} ${y}H${Math.min(right, x + armPx)}` +
      `M${x} ${Math.max(top, y - armPx)}V${y - GAP_PX}M${x} ${y + GAP_PX}V${Math.min(bottom, y + armPx)}`;
    shapes.push(createSvg("path", { d, class: "crosshair" }));
  }
  if (view.sphere) {
    const squared =
      view.sphere.radiusMm ** 2 - plane.getDistanceMm(view.sphere.centre, view.cursor) ** 2;
    const [cx, cy] = toScreen(plane.toPlaneMm(view.sphere.centre));
    const r = Math.sqrt(squared) * pxPerMm;
    if (squared > 0) shapes.push(createSvg("circle", { cx, cy, r, class: "sphere" }));
  }
  for (const { voxel, label, style } of marks) {
    if (plane.getDistanceMm(voxel, view.cursor) > MARK_DEPTH_MM) continue;
    const [cx, cy] = toScreen(plane.toPlaneMm(voxel));
    const r = style === "truth" ? MARK_PX * 1.5 : MARK_PX;
    const labelOffsetPx = style === "truth" ? r + 12 : -r;
    shapes.push(createSvg("circle", { cx, cy, r, class: style }));
    shapes.push(createSvg("text", { x: cx + r, y: cy + labelOffsetPx, class: style }, label));
  }
  return shapes;
}
