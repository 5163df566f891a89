/**
 * A Cornerstone3D stack viewport that shows one flat image, measured in millimetres.
 *
 * It always renders on the CPU. That needs no GPU, is several times faster than software WebGL,
 * and gives every reader the same pixels whatever their graphics driver. It has no rendering engine,
 * whose other viewports would more than double the download: the viewer says when to draw.
 */

import {
  Enums,
  eventTarget,
  getOrCreateCanvas,
  metaData,
  StackViewport,
  setUseCPURendering,
  type Types,
  triggerEvent,
} from "@cornerstonejs/core";
import { matchDevicePixels } from "../dom";
import type { Vec2 } from "../layouts";

const IMAGE_ID = "readroom:cut";
/** Left without a position or spacing, a plane starts at the origin and takes the image's. */
const MODULES: Record<string, object> = {
  [Enums.MetadataModules.IMAGE_PLANE]: { usingDefaultValues: false },
  [Enums.MetadataModules.IMAGE_PIXEL]: { photometricInterpretation: "RGB", samplesPerPixel: 3 },
  [Enums.MetadataModules.GENERAL_SERIES]: { modality: "OT" },
};

setUseCPURendering(true);
metaData.addProvider((module: string, id: unknown) =>
  id === IMAGE_ID ? MODULES[module] : undefined,
);

export class Viewport {
  private readonly viewport: StackViewport;
  private sizeKey = "";

  /** `element` must already be in the page. */
  constructor(private readonly element: HTMLDivElement) {
    this.viewport = new StackViewport({
      id: "pane",
      renderingEngineId: "none",
      type: Enums.ViewportType.STACK,
      element,
      canvas: getOrCreateCanvas(element),
      sx: 0,
      sy: 0,
      sWidth: 0,
      sHeight: 0,
      defaultOptions: {},
    });
  }

  /** Match the element's size. Return whether the canvas was resized, which clears it. */
  resize(): boolean {
    return matchDevicePixels(this.viewport.canvas, this.element);
  }

  renderImage(source: HTMLCanvasElement, extentMm: Vec2, centreMm: Vec2, pxPerMm: number): void {
    const { viewport } = this;
    const { width, height } = source;
    const [columnPixelSpacing, rowPixelSpacing] = [extentMm[0] / width, extentMm[1] / height];
    // The viewport keeps the displayed area of its first image until its pipeline is reset.
    if (this.sizeKey !== `${width} ${height}`) viewport.updateRenderingPipeline();
    this.sizeKey = `${width} ${height}`;
    const pixelMm = Math.min(columnPixelSpacing, rowPixelSpacing);
    // With this window, the colour renderer draws `getCanvas()` as it is and reads no samples.
    const image = {
      imageId: IMAGE_ID,
      color: true,
      windowWidth: 256,
      windowCenter: 128,
      width,
      height,
      columns: width,
      rows: height,
      columnPixelSpacing,
      rowPixelSpacing,
      getCanvas: () => source,
      voxelManager: { getScalarData: () => new Uint8Array() },
    };
    viewport.renderImageObject(image as unknown as Types.IImage);
    viewport.setCamera({ scale: pxPerMm * pixelMm * devicePixelRatio });
    viewport.setCamera({ focalPoint: [centreMm[0], centreMm[1], 0] });
    viewport.customRenderViewportToCanvas();
  }

  toScreen([right, down]: Vec2): Vec2 {
    const [x, y] = this.viewport.worldToCanvas([right, down, 0]);
    return [x, y];
  }

  toPlaneMm(screenPosition: Vec2): Vec2 {
    const [right, down] = this.viewport.canvasToWorld(screenPosition);
    return [right, down];
  }

  dispose(): void {
    // Until this event, Cornerstone3D's global listener keeps a reference to the viewport.
    triggerEvent(eventTarget, Enums.Events.ELEMENT_DISABLED, { element: this.element });
    this.viewport.canvas.width = 0;
  }
}
