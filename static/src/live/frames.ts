/** Requests and draws frames. Changes during a pending request are merged into the next one. */
import { getElement, sendRequest, setNotice, showError, sleep } from "./page";
import type { SceneStore } from "./scene";

const MAX_SIDE_PX = 900;
const RETRY_MS = 2000;

export function streamFrames(
  view: SceneStore,
  canvas: HTMLCanvasElement,
  filter: HTMLSelectElement,
) {
  const viewer = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  let lastSentNumber = 0;
  let lastDrawnNumber = 0;
  let drawnScene: object | undefined;
  let isDragFramePending = false;
  let hasChanged = false;

  async function requestFrame(): Promise<void> {
    hasChanged = true;
    if (isDragFramePending || document.hidden) return;
    // A new scene is first shown at 1 SPP, so that no change waits for ten samples.
    const scene = view.scene;
    const moving = view.moving || scene !== drawnScene;
    const number = ++lastSentNumber;
    const scale = Math.min(MAX_SIDE_PX / Math.max(canvas.clientWidth, canvas.clientHeight), 1);
    const width = Math.max(Math.round(canvas.clientWidth * scale), 1);
    const height = Math.max(Math.round(canvas.clientHeight * scale), 1);
    let shouldRepeat: boolean;
    isDragFramePending = moving;
    hasChanged = false;
    try {
      const frameRequest = { viewer, number, scene, width, height, moving, filter: filter.value };
      const response = await sendRequest(canvas.dataset.url as string, frameRequest);
      const finished = response.headers.get("X-Finished") === "1";
      shouldRepeat = response.status === 200 && !finished && !view.moving;
      if (response.status === 200) {
        const bitmap = await createImageBitmap(await response.blob());
        if (number > lastDrawnNumber) {
          lastDrawnNumber = number;
          drawnScene = scene;
          drawFrame(bitmap, width, height, `${response.headers.get("X-Spp")}`, finished);
        }
        bitmap.close();
      }
    } catch (error) {
      shouldRepeat = showError(error);
      if (shouldRepeat) await sleep(RETRY_MS);
    }
    if (number !== lastSentNumber) return;
    isDragFramePending = false;
    if (hasChanged || shouldRepeat) void requestFrame();
  }

  function drawFrame(
    bitmap: ImageBitmap,
    width: number,
    height: number,
    spp: string,
    finished: boolean,
  ) {
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.drawImage(bitmap, 0, 0, width, height);
    const size = `${bitmap.width}×${bitmap.height}`;
    getElement("status").textContent =
      `${spp} SPP · ${size}${finished ? " · finished" : " · refining…"}`;
    setNotice("problem", "");
    canvas.dispatchEvent(new CustomEvent("frame", { detail: { spp: +spp, width: bitmap.width } }));
  }

  view.subscribe(requestFrame);
  filter.addEventListener("change", requestFrame);
  document.addEventListener("visibilitychange", requestFrame);
  addEventListener("resize", requestFrame);
}
