import { createHtml, createOffscreenContext, createSvg, setText } from "../dom";
import { listenForGestures } from "../gestures";
import type { Vec2, Vec3 } from "../layouts";
import { getProjectionWindow, type Palette, SOFT_TISSUE_HU } from "./colours";
import { ZOOM_STEP } from "./controls";
import { type Annotations, buildOverlay } from "./overlay";
import { SlicePlane, type ViewPlane } from "./planes";
import type { ViewState } from "./state";
import { Viewport } from "./viewport";
import type { Voxels } from "./voxels";

export interface Layer {
  voxels: Voxels;
  palette: Palette;
}

/** The viewer state that a pane reads and updates. */
export interface PaneContext extends Annotations {
  view: ViewState;
  ct: Layer | null;
  /** The voxel under the pointer. */
  hoveredVoxel: Vec3 | null;
  redraw(): void;
}

const RIGHT_BUTTON = 2;
const MIDDLE_BUTTON = 4;
const CT_IN_FUSION = 0.6;

function putImage(context: CanvasRenderingContext2D, image: ImageData): void {
  const { canvas } = context;
  if (canvas.width !== image.width) canvas.width = image.width;
  if (canvas.height !== image.height) canvas.height = image.height;
  context.putImageData(image, 0, 0);
}

/** Displays one plane of one side's volume. */
export class Pane {
  private readonly stage = createHtml("div", { class: "stage" });
  private readonly shapes = createSvg("svg");
  private readonly caption = createHtml("span", { class: "caption" });
  private readonly orientationLabels = ["left", "right", "top", "bottom"].map((edge) =>
    createHtml("span", { class: `letter ${edge}` }),
  );
  readonly element: HTMLElement;
  private readonly imageContext = createOffscreenContext(1, 1);
  private readonly fusionContext = createOffscreenContext(1, 1);
  private viewport: Viewport | null = null;
  private imageKey = "";
  private cameraKey = "";
  private pxPerMm = 1;
  private isDraggingSphere = false;

  constructor(
    readonly plane: ViewPlane,
    private readonly layer: Layer,
    private readonly paneContext: PaneContext,
  ) {
    const attributes = { class: "pane", role: "img", "aria-label": `${plane.name} view` };
    this.element = createHtml(
      "div",
      attributes,
      this.stage,
      this.shapes,
      this.caption,
      ...this.orientationLabels,
    );
    this.element.style.gridArea = `cut${paneContext.view.planes.indexOf(plane)}`;
    this.bindGestures();
  }

  /** Separate from `draw`, so that all panes cause one layout pass. */
  updateSize(): void {
    this.viewport ??= new Viewport(this.stage);
    if (this.viewport.resize()) this.cameraKey = "";
  }

  draw(pxPerMm: number, forceRedraw: boolean): void {
    const { plane, paneContext, viewport } = this;
    const { view } = paneContext;
    if (!viewport) return;
    this.pxPerMm = pxPerMm;
    const ct = plane instanceof SlicePlane && view.layers !== "PET" ? paneContext.ct : null;
    const imageKey = `${plane.getPosition(view.cursor)} ${view.window} ${view.colourMap} ${ct && view.layers}`;
    const centre = plane.toPlaneMm(view.focus);
    const cameraKey = `${imageKey} ${centre} ${pxPerMm}`;
    if (forceRedraw || imageKey !== this.imageKey) this.updateImage(ct);
    if (forceRedraw || cameraKey !== this.cameraKey) {
      viewport.renderImage(
        (ct ? this.fusionContext : this.imageContext).canvas,
        plane.extentMm,
        centre,
        pxPerMm,
      );
    }
    [this.imageKey, this.cameraKey] = [imageKey, cameraKey];
    const toScreen = (positionMm: Vec2) => viewport.toScreen(positionMm);
    this.shapes.replaceChildren(...buildOverlay(plane, view, paneContext, toScreen, pxPerMm));
    this.element.classList.toggle("active", view.activePlane === plane);
    setText(this.caption, plane.getCaption(view.cursor));
    plane.getOrientationLabels().forEach((letter, edge) => {
      setText(this.orientationLabels[edge], letter);
    });
  }

  dispose(): void {
    this.viewport?.dispose();
  }

  private updateImage(ct: Layer | null): void {
    const { view } = this.paneContext;
    const { cursor, colourMap, layers } = view;
    const window =
      this.plane === view.mip ? getProjectionWindow(view.layout, view.window) : view.window;
    const { voxels, palette } = this.layer;
    // A greyscale PET is illegible over the greyscale CT.
    const map = ct && colourMap !== "Rainbow" ? "Hot iron" : colourMap;
    putImage(
      this.imageContext,
      palette.toImageData(this.plane.extractRaster(voxels, cursor), window, map),
    );
    if (!ct) return;
    const { fusionContext } = this;
    putImage(
      fusionContext,
      ct.palette.toImageData(this.plane.extractRaster(ct.voxels, cursor), SOFT_TISSUE_HU, "Grey"),
    );
    if (layers === "CT") return;
    const { width, height } = fusionContext.canvas;
    fusionContext.globalCompositeOperation = "source-over";
    fusionContext.fillStyle = `rgb(0 0 0 / ${1 - CT_IN_FUSION})`;
    fusionContext.fillRect(0, 0, width, height);
    fusionContext.globalCompositeOperation = "screen";
    fusionContext.drawImage(this.imageContext.canvas, 0, 0, width, height);
  }

  private findVoxel(screenPosition: Vec2): Vec3 {
    const positionMm = this.viewport?.toPlaneMm(screenPosition) ?? [0, 0];
    return this.plane.findVoxel(positionMm, this.layer.voxels, this.paneContext.view.cursor);
  }

  private isInSphere(voxel: Vec3): boolean {
    const { sphere, layout } = this.paneContext.view;
    if (!sphere) return false;
    const offsetMm = voxel.map((index, n) => (index - sphere.centre[n]) * layout.spacing_mm[n]);
    return Math.hypot(...offsetMm) <= sphere.radiusMm;
  }

  private bindGestures(): void {
    const { plane, paneContext } = this;
    const { view } = paneContext;
    const pan = ([x, y]: Vec2) => view.pan(plane, [-x / this.pxPerMm, -y / this.pxPerMm]);
    const moveCursorTo = (position: Vec2) => {
      view.moveCursor(this.findVoxel(position));
      if (this.isDraggingSphere && view.sphere) view.sphere.centre = view.cursor;
    };
    listenForGestures(this.element, {
      press: (position) => {
        view.activePlane = plane;
        this.isDraggingSphere =
          plane instanceof SlicePlane && this.isInSphere(this.findVoxel(position));
      },
      tap: (position) => {
        this.isDraggingSphere = false;
        if (this.layer.voxels.contains(this.findVoxel(position))) moveCursorTo(position);
      },
      drag: (position, delta, { buttons, shiftKey }) => {
        if (buttons & RIGHT_BUTTON) view.dragWindow(delta);
        else if (buttons & MIDDLE_BUTTON || shiftKey) pan(delta);
        else if (plane instanceof SlicePlane) moveCursorTo(position);
        else view.mip.rotate(-delta[0]);
      },
      hover: (position) => {
        const voxel = position && this.findVoxel(position);
        paneContext.hoveredVoxel = voxel && this.layer.voxels.contains(voxel) ? voxel : null;
      },
      wheel: (notches, { ctrlKey }) => {
        view.activePlane = plane;
        if (ctrlKey) view.zoomBy(ZOOM_STEP ** -notches);
        else view.scroll(plane, notches);
        const voxel = paneContext.hoveredVoxel;
        if (voxel && plane instanceof SlicePlane)
          voxel[plane.normalAxis] = view.cursor[plane.normalAxis];
      },
      pinch: (factor, delta) => {
        view.zoomBy(factor);
        pan(delta);
      },
    });
    this.element.addEventListener("dblclick", () => {
      view.enlarged = !view.enlarged;
    });
    for (const name of ["pointerdown", "pointermove", "pointerup", "pointerleave", "dblclick"]) {
      this.element.addEventListener(name, () => paneContext.redraw());
    }
    this.element.addEventListener("wheel", () => paneContext.redraw(), { passive: true });
  }
}
