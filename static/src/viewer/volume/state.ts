import { clamp } from "../dom";
import type { Vec2, Vec3, VolumeLayout } from "../layouts";
import { type ColourMap, getWindowPresets } from "./colours";
import { MipPlane, SlicePlane, type ViewPlane } from "./planes";
import type { Sphere } from "./sphere";
import { mapAxes } from "./voxels";

const MAX_ZOOM = 12;
export const MIP_STEP_DEGREES = 10;

/** Cursor, zoom and display settings. Shared by all sides and independent of voxel values. */
export class ViewState {
  readonly axial: SlicePlane;
  readonly mip: MipPlane;
  readonly planes: ViewPlane[];
  readonly windows: Vec2[];

  cursor: Vec3 = [0, 0, 0];
  /** The point at the centre of every pane. */
  focus: Vec3 = [0, 0, 0];
  zoom = 1;
  window: Vec2 = [0, 1];
  colourMap: ColourMap = "Grey";
  layers: "PET" | "Fused" | "CT" = "PET";
  /** The plane to which keyboard commands apply. */
  activePlane: ViewPlane;
  enlarged = false;
  crosshairs = true;
  spinning = false;
  sphere: Sphere | null = null;

  constructor(readonly layout: VolumeLayout) {
    this.axial = new SlicePlane(layout, "Axial", 0, 1);
    this.mip = new MipPlane(layout);
    const verticalPlanes = [
      new SlicePlane(layout, "Coronal", 0, 2),
      new SlicePlane(layout, "Sagittal", 1, 2),
    ];
    this.planes = [this.axial, ...verticalPlanes, this.mip];
    this.windows = getWindowPresets(layout);
    this.activePlane = this.axial;
    this.reset();
  }

  reset(): void {
    this.focus = this.getCentre();
    this.moveCursor(this.focus);
    this.zoom = 1;
    this.window = this.layout.window;
    this.colourMap = this.layout.units === "SUVbw" ? "Inverse grey" : "Grey";
    this.layers = "PET";
    this.activePlane = this.axial;
    this.enlarged = false;
    this.crosshairs = true;
    this.spinning = false;
    this.sphere = null;
    this.mip.degrees = 0;
  }

  moveCursor(point: Vec3): void {
    this.cursor = this.clampToVolume(mapAxes((axis) => Math.round(point[axis])));
  }

  /** Positive steps go to the feet, the back or the patient's left, or turn the MIP. */
  scroll(plane: ViewPlane, steps: number): void {
    if (plane instanceof SlicePlane) {
      const delta = plane === this.axial ? -steps : steps;
      this.moveCursor(
        mapAxes((axis) => this.cursor[axis] + (axis === plane.normalAxis ? delta : 0)),
      );
    } else {
      this.mip.rotate(steps * MIP_STEP_DEGREES);
    }
  }

  /** Move the crosshair by whole voxels within the active plane. */
  stepCursor([right, down]: Vec2): void {
    const { activePlane, cursor } = this;
    this.moveCursor(
      mapAxes((n) => cursor[n] + right * activePlane.right[n] + down * activePlane.down[n]),
    );
  }

  /** Zooming in keeps the crosshair where it is; zooming out returns to the whole volume. */
  zoomBy(factor: number): void {
    const [oldZoom, newZoom] = [this.zoom, clamp(this.zoom * factor, 1, MAX_ZOOM)];
    if (newZoom === oldZoom) return;
    const anchor = newZoom > oldZoom ? this.cursor : this.getCentre();
    const fraction = newZoom > oldZoom ? oldZoom / newZoom : (1 - 1 / newZoom) / (1 - 1 / oldZoom);
    this.focus = mapAxes((axis) => anchor[axis] + (this.focus[axis] - anchor[axis]) * fraction);
    this.zoom = newZoom;
  }

  pan(plane: ViewPlane, deltaMm: Vec2): void {
    this.focus = this.clampToVolume(plane.shiftPoint(this.focus, deltaMm));
  }

  /** Adjust the upper limit of a PET window, or the width and level of any other. */
  dragWindow([right, down]: Vec2): void {
    const [low, high] = this.window;
    const defaultWidth = this.layout.window[1] - this.layout.window[0];
    const scaleWidth = (px: number) =>
      clamp((high - low) * Math.exp(px / 200), defaultWidth / 100, defaultWidth * 100);
    if (this.layout.units === "SUVbw") {
      this.window = [low, low + scaleWidth(right + down)];
      return;
    }
    const level = (low + high) / 2 + (down * (high - low)) / 300;
    this.window = [level - scaleWidth(right) / 2, level + scaleWidth(right) / 2];
  }

  private getCentre(): Vec3 {
    return mapAxes((axis) => (this.layout.size_xyz[axis] - 1) / 2);
  }

  private clampToVolume(point: Vec3): Vec3 {
    return mapAxes((axis) => clamp(point[axis], 0, this.layout.size_xyz[axis] - 1));
  }
}
