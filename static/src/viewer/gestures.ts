import type { Vec2 } from "./layouts";

/** Positions are CSS pixels from the element's top left corner. */
export interface GestureHandlers {
  press?(position: Vec2, event: PointerEvent): void;
  drag(position: Vec2, delta: Vec2, event: PointerEvent): void;
  tap?(position: Vec2): void;
  hover?(position: Vec2 | null): void;
  /** `notches` is 1 for scrolling down and -1 for scrolling up. */
  wheel?(notches: number, event: WheelEvent): void;
  pinch?(factor: number, delta: Vec2): void;
}

const TAP_PX = 4;
const NOTCH_PX = 40;

export function listenForGestures(
  element: GlobalEventHandlers & Element,
  handlers: GestureHandlers,
): void {
  const pointers = new Map<number, Vec2>();
  let dragDistancePx = 0;
  let wheelDeltaPx = 0;
  const getPosition = (event: MouseEvent): Vec2 => {
    const bounds = element.getBoundingClientRect();
    return [event.clientX - bounds.left, event.clientY - bounds.top];
  };
  const getDistance = (a: Vec2, b: Vec2) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  element.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, getPosition(event));
    dragDistancePx = pointers.size > 1 ? TAP_PX : 0;
    if (pointers.size === 1) handlers.press?.(getPosition(event), event);
  });
  element.addEventListener("pointermove", (event) => {
    const position = getPosition(event);
    const previous = pointers.get(event.pointerId);
    handlers.hover?.(position);
    if (!previous) return;
    pointers.set(event.pointerId, position);
    dragDistancePx += getDistance(position, previous);
    const delta: Vec2 = [position[0] - previous[0], position[1] - previous[1]];
    const other = [...pointers.values()].find((point) => point !== position);
    if (!other) return handlers.drag(position, delta, event);
    const factor =
      Math.max(getDistance(position, other), 1) / Math.max(getDistance(previous, other), 1);
    handlers.pinch?.(factor, [delta[0] / 2, delta[1] / 2]);
  });
  element.addEventListener("pointerup", (event) => {
    const wasPressed = pointers.delete(event.pointerId);
    if (wasPressed && dragDistancePx < TAP_PX && event.button === 0)
      handlers.tap?.(getPosition(event));
  });
  element.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  element.addEventListener("pointerleave", () => handlers.hover?.(null));
  const handleWheel = (event: WheelEvent) => {
    if (!handlers.wheel) return;
    event.preventDefault();
    // A touchpad sends many small steps where a wheel sends one large one.
    wheelDeltaPx += event.deltaY;
    if (Math.abs(wheelDeltaPx) < NOTCH_PX) return;
    handlers.wheel(Math.sign(wheelDeltaPx), event);
    wheelDeltaPx = 0;
  };
  element.addEventListener("wheel", handleWheel, { passive: false });
}
