import type { Command } from "./commands";
import { createOffscreenContext } from "./dom";
import { ImageViewer } from "./images";
import type { StillLayout } from "./layouts";

/** Well under the three flashes a second that WCAG 2.3.1 allows. */
const FLICKER_MS = 600;

function createCanvasFromPlanes(
  { width, height }: StillLayout,
  buffer: ArrayBuffer,
): HTMLCanvasElement {
  const planes = new Uint8Array(buffer);
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const pixelCount = pixels.length;
  for (let index = 0; index < pixelCount; index++) {
    pixels[index] =
      0xff000000 |
      (planes[2 * pixelCount + index] << 16) |
      (planes[pixelCount + index] << 8) |
      planes[index];
  }
  const context = createOffscreenContext(width, height);
  context.putImageData(image, 0, 0);
  return context.canvas;
}

export class StillViewer extends ImageViewer {
  readonly commands: Command[];
  private readonly images: HTMLCanvasElement[];
  private flickerTimer = 0;
  private flickerOffset = 0;
  private flickered = false;

  constructor(layout: StillLayout, labels: string[], planes: ArrayBuffer[]) {
    super([layout.width, layout.height], labels);
    this.images = planes.map((buffer) => createCanvasFromPlanes(layout, buffer));
    const flickerCommand: Command = {
      keys: ["f"],
      help: "Flicker: show the images in turn, in one place",
      run: () => this.setFlicker(!this.flickerTimer),
      buttons: () => [this.flickerTimer ? "Side by side" : "Flicker"],
    };
    const resetView = () => {
      this.setFlicker(false);
      this.reset(1);
    };
    this.commands = [
      this.createZoomCommand(),
      this.createPanCommand(["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"]),
      ...(labels.length > 1 ? [flickerCommand] : []),
      { keys: ["r"], help: "Reset the view", run: resetView, buttons: () => ["Reset"] },
    ];
  }

  override getDisplayState() {
    return { ...super.getDisplayState(), flickered: this.flickered };
  }

  override dispose(): void {
    clearInterval(this.flickerTimer);
    super.dispose();
  }

  protected getImage(index: number): CanvasImageSource {
    return this.images[index];
  }

  protected override getImageIndex(paneIndex: number): number {
    return (paneIndex + this.flickerOffset) % this.images.length;
  }

  private setFlicker(isEnabled: boolean): void {
    const advance = () => {
      this.flickerOffset++;
      this.redraw();
    };
    clearInterval(this.flickerTimer);
    this.flickerTimer = isEnabled ? window.setInterval(advance, FLICKER_MS) : 0;
    this.flickered ||= isEnabled;
    this.flickerOffset = 0;
    for (const { side } of this.panes.slice(1)) side.hidden = isEnabled;
  }
}
