/** The transfer function's editor: points of opacity over the volume's histogram. */

import { clamp } from "../viewer/dom";
import { listenForGestures } from "../viewer/gestures";
import type { Vec2 } from "../viewer/layouts";
import { getElement } from "./page";
import type { SceneStore, TransferPoint } from "./scene";

export interface Histogram {
  low: number;
  high: number;
  counts: number[];
}

/** The plot's edges, in the units of the SVG's view box. */
const [LEFT, RIGHT, TOP, BOTTOM, WIDTH] = [10, 390, 10, 110, 400];
const MAX_POINTS = 64;

function createSvgElement(
  tag: string,
  attributes: Record<string, string | number | boolean>,
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return setAttributes(element, attributes);
}

function setAttributes<T extends Element>(target: T, attributes: Record<string, unknown>): T {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, `${value}`);
  return target;
}

export function bindTransferEditor(view: SceneStore, { low, high, counts }: Histogram): void {
  const svg = getElement<SVGSVGElement>("transfer");
  const span = high - low;
  const toPlotX = (value: number) => LEFT + clamp((value - low) / span, 0, 1) * (RIGHT - LEFT);
  const toPlotY = (fraction: number) => BOTTOM - fraction * (BOTTOM - TOP);
  const roundValue = (value: number) => +value.toPrecision(5);
  const getPointInput = (name: keyof TransferPoint) =>
    getElement<HTMLInputElement>(`point-${name}`);
  const smoothing = getElement<HTMLInputElement>("smoothing");
  const line = createSvgElement("polyline", {});
  const handles = createSvgElement("g", {});
  let selectedIndex = 1;
  let isDraggingPoint = false;

  const maxLogCount = Math.log1p(Math.max(...counts));
  const binVertices = counts.map((count, bin) => {
    const value = low + (span * bin) / (counts.length - 1);
    return `${toPlotX(value)},${toPlotY(Math.log1p(count) / maxLogCount)}`;
  });
  const outline = `${LEFT},${BOTTOM} ${binVertices.join(" ")} ${RIGHT},${BOTTOM}`;
  const labels = ["start", "middle", "end"].map((anchor, index) => {
    const value = low + (span * index) / 2;
    const label = createSvgElement("text", {
      x: toPlotX(value),
      y: BOTTOM + 15,
      "text-anchor": anchor,
    });
    return Object.assign(label, { textContent: `${roundValue(value)}` });
  });
  svg.append(
    createSvgElement("polygon", { class: "histogram", points: outline }),
    ...labels,
    line,
    handles,
  );

  /** Apply `changes` to the selected point, clamping its value between its neighbours'. */
  function updateSelectedPoint(changes: Partial<TransferPoint>): void {
    view.update(({ transfer: { points } }) => {
      const point = { ...points[selectedIndex], ...changes };
      const lowerBound = points[selectedIndex - 1]?.value ?? -Infinity;
      const upperBound = points[selectedIndex + 1]?.value ?? Infinity;
      const gap = Math.min(span / 5000, (upperBound - lowerBound) / 4);
      point.value = clamp(point.value, lowerBound + gap, upperBound - gap);
      point.opacity = clamp(point.opacity, 0, 1);
      points[selectedIndex] = point;
    });
  }

  function createHandle(_: unknown, index: number): SVGElement {
    const name = `Point ${index + 1}`;
    const circle = createSvgElement("circle", {
      r: 6,
      tabindex: 0,
      role: "button",
      "aria-label": name,
    });
    circle.onfocus = circle.onpointerdown = () => {
      selectedIndex = index;
      renderEditor();
    };
    return circle;
  }

  function renderEditor(): void {
    const { points } = view.scene.transfer;
    selectedIndex = Math.min(selectedIndex, points.length - 1);
    if (handles.children.length !== points.length)
      handles.replaceChildren(...points.map(createHandle));
    for (const [index, { value, opacity, colour }] of points.entries()) {
      const state = {
        cx: toPlotX(value),
        cy: toPlotY(opacity),
        fill: colour,
        "aria-pressed": index === selectedIndex,
      };
      setAttributes(handles.children[index], state);
    }
    const vertices = points.map(({ value, opacity }) => `${toPlotX(value)},${toPlotY(opacity)}`);
    const ends = [toPlotY(points[0].opacity), toPlotY(points[points.length - 1].opacity)];
    line.setAttribute("points", `${LEFT},${ends[0]} ${vertices.join(" ")} ${RIGHT},${ends[1]}`);
    for (const [name, value] of Object.entries(points[selectedIndex])) {
      const input = getPointInput(name as keyof TransferPoint);
      if (input === document.activeElement && input.type === "number") continue;
      input.value = `${typeof value === "number" ? roundValue(value) : value}`;
    }
    smoothing.valueAsNumber = view.scene.transfer.smoothing;
    getElement<HTMLButtonElement>("point-remove").disabled = points.length <= 2;
    getElement<HTMLButtonElement>("point-add").disabled = points.length >= MAX_POINTS;
  }

  svg.addEventListener("pointerdown", ({ target }) => {
    isDraggingPoint = target instanceof SVGCircleElement;
  });
  const drag = (_: Vec2, [dx, dy]: Vec2) => {
    const unitsPerPixel = WIDTH / svg.clientWidth;
    const shift = (dx * unitsPerPixel * span) / (RIGHT - LEFT);
    const { value, opacity } = view.scene.transfer.points[selectedIndex];
    if (isDraggingPoint) {
      return updateSelectedPoint({
        value: value + shift,
        opacity: opacity - (dy * unitsPerPixel) / (BOTTOM - TOP),
      });
    }
    view.update(({ transfer }) => {
      for (const point of transfer.points) point.value += shift;
    });
  };
  listenForGestures(svg, { drag });
  for (const name of ["value", "opacity"] as const) {
    getPointInput(name).onchange = () =>
      getPointInput(name).value &&
      updateSelectedPoint({ [name]: getPointInput(name).valueAsNumber });
  }
  for (const name of ["colour", "material"] as const) {
    getPointInput(name).oninput = () => updateSelectedPoint({ [name]: getPointInput(name).value });
  }
  smoothing.onchange = () =>
    view.update(({ transfer }) => {
      transfer.smoothing = smoothing.valueAsNumber;
    });
  getElement("point-add").onclick = () =>
    view.update(({ transfer: { points } }) => {
      selectedIndex = Math.min(selectedIndex + 1, points.length - 1);
      const [before, after] = points.slice(selectedIndex - 1);
      const value = (before.value + after.value) / 2;
      points.splice(selectedIndex, 0, {
        ...before,
        value,
        opacity: (before.opacity + after.opacity) / 2,
      });
    });
  getElement("point-remove").onclick = () =>
    view.update(({ transfer }) => transfer.points.splice(selectedIndex, 1));
  view.subscribe(renderEditor);
}
