import type { Command, HelpRow } from "./commands";
import { clamp, createHtml, matchDevicePixels, setText } from "./dom";
import { listenForGestures } from "./gestures";
import type { Vec2 } from "./layouts";
import { Viewer } from "./viewer";

const MAX_ZOOM = 16;
const PAN_PX = 80;
const PINCH_STEP = 1.3;

/** 2D images side by side, with shared zoom and pan. At zoom 1, a pixel is a device pixel. */
export abstract class ImageViewer extends Viewer {
  readonly pointerHelp: HelpRow[] = [
    [["Wheel", "Pinch"], "Zoom"],
    [["Drag"], "Pan"],
  ];
  /** An integer, to avoid interpolation. 0 means scaled down to fit the pane. */
  protected zoom = 1;
  private centre: Vec2;
  private pinchFactor = 1;
  protected readonly panes;

  constructor(
    private readonly size: Vec2,
    private readonly labels: string[],
  ) {
    super();
    this.centre = [size[0] / 2, size[1] / 2];
    this.panes = labels.map((label) => {
      const canvas = createHtml("canvas", { role: "img", "aria-label": label || "The image" });
      const container = createHtml("div", { class: "pane picture" }, canvas);
      const caption = createHtml("div", { class: "side-label" }, label);
      const side = createHtml("div", { class: "side" }, caption, container);
      this.sides.append(side);
      listenForGestures(container, {
        drag: (_, delta) => this.pan(delta),
        wheel: (notches) => this.zoomBy(-notches),
        pinch: (factor, delta) => this.pinch(factor, delta),
      });
      return { side, caption, container, canvas };
    });
  }

  protected abstract getImage(index: number): CanvasImageSource;

  /** Return the index of the image that the pane at `paneIndex` displays. */
  protected getImageIndex(paneIndex: number): number {
    return paneIndex;
  }

  protected createZoomCommand(): Command {
    return {
      keys: ["+", "-"],
      help: "Zoom in, zoom out",
      run: (keyIndex) => this.zoomBy(keyIndex ? -1 : 1),
      buttons: () => [
        `Zoom in (now ${this.zoom ? `${this.zoom}:1` : "fitted"})`,
        this.zoom === 1 && this.getFitScale() < 1 ? "Show the whole image" : "Zoom out",
      ],
    };
  }

  protected createPanCommand(upDownLeftRight: string[]): Command {
    const deltas: Vec2[] = [
      [0, PAN_PX],
      [0, -PAN_PX],
      [PAN_PX, 0],
      [-PAN_PX, 0],
    ];
    return {
      keys: upDownLeftRight,
      help: "Pan",
      run: (keyIndex) => this.pan(deltas[keyIndex]),
      repeats: true,
    };
  }

  protected reset(zoom: number): void {
    this.zoom = zoom;
    this.centre = [this.size[0] / 2, this.size[1] / 2];
  }

  override mount(host: HTMLElement): void {
    super.mount(host);
    this.redraw(); // The zoom's caption depends on the size of the panes.
  }

  getDisplayState() {
    const { width, height } = this.panes[0].canvas;
    return { zoom: Number(this.getScale().toFixed(3)), pane_px: `${width}x${height}` };
  }

  protected draw(): void {
    const visible = this.panes.filter(({ side }) => !side.hidden);
    // Size all canvases by the first pane: rounding could otherwise make one a pixel wider.
    for (const { canvas } of visible) matchDevicePixels(canvas, visible[0].container);
    const scale = this.getScale();
    const canvasSize = [visible[0].canvas.width, visible[0].canvas.height];
    const [x, y] = this.size.map((length, axis) => {
      const half = Math.min(canvasSize[axis] / scale, length) / 2;
      this.centre[axis] = clamp(this.centre[axis], half, length - half);
      return Math.round(canvasSize[axis] / 2 - this.centre[axis] * scale);
    });
    const [width, height] = this.size;
    visible.forEach(({ canvas, caption }, paneIndex) => {
      const index = this.getImageIndex(paneIndex);
      setText(caption, this.labels[index]);
      const context = canvas.getContext("2d") as CanvasRenderingContext2D;
      context.imageSmoothingEnabled = scale < 1;
      context.clearRect(0, 0, canvas.width, canvas.height);
      const image = this.getImage(index);
      context.drawImage(image, 0, 0, width, height, x, y, width * scale, height * scale);
    });
  }

  private getFitScale(): number {
    const { width, height } = this.panes[0].canvas;
    return Math.min(1, width / this.size[0], height / this.size[1]);
  }

  private getScale(): number {
    return this.zoom || this.getFitScale();
  }

  private zoomBy(steps: number): void {
    const fits = this.getFitScale() === 1;
    const currentZoom = this.zoom || (fits ? 1 : 0);
    const nextZoom = steps > 0 ? Math.max(1, currentZoom * 2) : Math.floor(currentZoom / 2);
    this.zoom = clamp(nextZoom, fits ? 1 : 0, MAX_ZOOM);
    this.redraw();
  }

  private pan(delta: Vec2): void {
    for (const axis of [0, 1])
      this.centre[axis] -= (delta[axis] * devicePixelRatio) / this.getScale();
    this.redraw();
  }

  private pinch(factor: number, delta: Vec2): void {
    this.pan(delta);
    this.pinchFactor *= factor;
    if (this.pinchFactor < PINCH_STEP && this.pinchFactor > 1 / PINCH_STEP) return;
    this.zoomBy(this.pinchFactor - 1);
    this.pinchFactor = 1;
  }
}
