/** Rotating, panning, zooming and moving the light, by pointer and by keyboard. */

import { clamp } from "../viewer/dom";
import { listenForGestures } from "../viewer/gestures";
import type { Vec2 } from "../viewer/layouts";
import { getElement } from "./page";
import { computeCameraAxes, type LightSetting, type SceneStore, type Vector } from "./scene";

const DEGREES_PER_PIXEL = 0.4;
const KEY_PIXELS = 15;
const ARROWS: Record<string, Vec2> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const ZOOM_STEP = 1.15;
const ZOOM_KEYS: Record<string, number> = { "+": 1, "=": 1, "-": -1 };

export function bindCameraControls(view: SceneStore, canvas: HTMLCanvasElement): void {
  function panCamera([dx, dy]: Vec2): void {
    view.update(({ camera }) => {
      const [right, up] = computeCameraAxes(camera);
      const radiiPerPixel = 2 / (camera.zoom * Math.min(canvas.clientWidth, canvas.clientHeight));
      const target = camera.target.map(
        (coordinate, axis) => coordinate + (up[axis] * dy - right[axis] * dx) * radiiPerPixel,
      );
      camera.target = target.map((coordinate) => clamp(coordinate, -1.5, 1.5)) as Vector;
    });
  }

  function orbitByDelta([dx, dy]: Vec2, event: PointerEvent | KeyboardEvent): void {
    view.update(({ camera, light }) => {
      // The light follows the pointer; the camera goes the other way, so that the volume follows.
      const [orbit, sign] = event.altKey ? [light, 1] : [camera, -1];
      orbit.azimuth_deg += sign * dx * DEGREES_PER_PIXEL;
      orbit.elevation_deg = clamp(orbit.elevation_deg - sign * dy * DEGREES_PER_PIXEL, -90, 90);
    });
  }

  function zoomCamera(factor: number): void {
    view.update(({ camera }) => {
      camera.zoom = clamp(camera.zoom * factor, 0.1, 50);
    });
  }

  listenForGestures(canvas, {
    drag: (_, delta, event) =>
      (event.shiftKey || event.buttons > 1 ? panCamera : orbitByDelta)(delta, event),
    wheel: (notches) => zoomCamera(ZOOM_STEP ** -notches),
    pinch: (factor, delta) => {
      zoomCamera(factor);
      panCamera(delta);
    },
  });
  canvas.onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (event.ctrlKey || event.metaKey || !(arrow || event.key in ZOOM_KEYS)) return;
    event.preventDefault();
    if (arrow)
      (event.shiftKey ? panCamera : orbitByDelta)(
        [arrow[0] * KEY_PIXELS, arrow[1] * KEY_PIXELS],
        event,
      );
    else zoomCamera(ZOOM_STEP ** ZOOM_KEYS[event.key]);
  };
}

export function bindLightControls(view: SceneStore): void {
  for (const slider of getElement("controls").querySelectorAll<HTMLInputElement>("[data-light]")) {
    const setting = slider.dataset.light as LightSetting;
    slider.oninput = () =>
      view.update(({ light }) => {
        light[setting] = slider.valueAsNumber;
      });
    view.subscribe(() => {
      slider.valueAsNumber = view.scene.light[setting];
    });
  }
}
