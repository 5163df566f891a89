/** The scene schema (mirrors inference/rendering/scene.py) and the store of the current scene. */

export type Vector = [number, number, number];

export interface TransferPoint {
  value: number;
  opacity: number;
  colour: string;
  material: string;
}

export interface Camera {
  azimuth_deg: number;
  elevation_deg: number;
  roll_deg: number;
  zoom: number;
  target: Vector;
}

export type LightSetting = "azimuth_deg" | "elevation_deg" | "size" | "intensity" | "ambient";

export interface Scene {
  transfer: { points: TransferPoint[]; smoothing: number };
  camera: Camera;
  light: Record<LightSetting, number>;
  clips: { normal: Vector; offset: number }[];
}

/** Delay until `moving` is cleared after a change with no pointer release (wheel, keyboard). */
const DEBOUNCE_MS = 200;

export class SceneStore {
  /** Immutable: each update replaces the object, so listeners may keep a reference. */
  scene: Scene;
  moving = false;
  private isPointerDown = false;
  private debounceTimer = 0;
  private readonly listeners: (() => void)[] = [];

  constructor(scene: Scene) {
    this.scene = scene;
    addEventListener("pointerdown", () => this.setPointerDown(true), true);
    addEventListener("pointerup", () => this.setPointerDown(false), true);
    addEventListener("pointercancel", () => this.setPointerDown(false), true);
    // An open <select> list suppresses the pointerup event.
    addEventListener("change", () => this.setPointerDown(false), true);
  }

  /** Call `listener` immediately, then after each update and when movement ends. */
  subscribe(listener: () => void): void {
    this.listeners.push(listener);
    listener();
  }

  update(edit: (scene: Scene) => void): void {
    this.scene = structuredClone(this.scene);
    edit(this.scene);
    clearTimeout(this.debounceTimer);
    if (!this.isPointerDown)
      this.debounceTimer = setTimeout(() => this.notifyListeners(false), DEBOUNCE_MS);
    this.notifyListeners(true);
  }

  private setPointerDown(isPointerDown: boolean): void {
    this.isPointerDown = isPointerDown;
    if (!isPointerDown && this.moving) this.notifyListeners(false);
  }

  private notifyListeners(moving: boolean): void {
    this.moving = moving;
    for (const listener of this.listeners) listener();
  }
}

/** Return the camera's right, up and backward unit vectors in patient coordinates. */
export function computeCameraAxes(camera: Camera): [Vector, Vector, Vector] {
  const rotation = new DOMMatrix()
    .rotate(0, 0, camera.azimuth_deg)
    .rotate(90 - camera.elevation_deg, 0, 0)
    .rotate(0, 0, camera.roll_deg);
  const { m11, m12, m13, m21, m22, m23, m31, m32, m33 } = rotation;
  return [
    [m11, m12, m13],
    [m21, m22, m23],
    [m31, m32, m33],
  ];
}
