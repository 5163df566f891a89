/** The list of clip planes: a slider for each, named after the side that it removes. */
import { getElement } from "./page";
import { computeCameraAxes, type SceneStore, type Vector } from "./scene";

const SIDE_NORMALS: Record<string, Vector> = {
  Front: [0, -1, 0],
  Back: [0, 1, 0],
  Left: [1, 0, 0],
  Right: [-1, 0, 0],
  Head: [0, 0, 1],
  Feet: [0, 0, -1],
};
const NEAR_SIDE_LABEL = "The side that faces me";

function getSideName(normal: Vector): string {
  const threshold = 0.5 * Math.hypot(...normal);
  const isFacing = ([, side]: [string, Vector]) =>
    side.some((component, axis) => component * normal[axis] > threshold);
  const [first, ...others] = Object.entries(SIDE_NORMALS).filter(isFacing);
  return [first[0], ...others.map(([name]) => name.toLowerCase())].join(" ");
}

export function bindClipControls(view: SceneStore, maxClips: number): void {
  const list = getElement("clips");
  const addSelect = getElement<HTMLSelectElement>("clip-add");
  addSelect.append(
    ...[...Object.keys(SIDE_NORMALS), NEAR_SIDE_LABEL].map((name) => new Option(name)),
  );
  addSelect.onchange = () => {
    const normal = SIDE_NORMALS[addSelect.value] ?? computeCameraAxes(view.scene.camera)[2];
    view.update(({ clips }) => clips.push({ normal, offset: 0 }));
    addSelect.value = "";
  };

  function createRow(normal: Vector, index: number): HTMLElement {
    const createElement = <K extends keyof HTMLElementTagNameMap>(tag: K, properties: object) =>
      Object.assign(document.createElement(tag), properties);
    const name = getSideName(normal);
    const slider = createElement("input", { type: "range", min: -1, max: 1, step: 0.001 });
    const label = createElement("label", { className: "slider" });
    const remove = createElement("button", {
      type: "button",
      className: "link",
      textContent: "Remove",
    });
    const row = createElement("div", { className: "clip" });
    slider.oninput = () =>
      view.update(({ clips }) => {
        clips[index].offset = slider.valueAsNumber;
      });
    remove.ariaLabel = `Remove the plane: ${name}`;
    remove.onclick = () => view.update(({ clips }) => clips.splice(index, 1));
    label.append(name, slider);
    row.append(label, remove);
    return row;
  }

  let renderedNormals = "";
  view.subscribe(() => {
    const { clips } = view.scene;
    const normals = clips.map((clip) => clip.normal);
    if (renderedNormals !== JSON.stringify(normals))
      list.replaceChildren(...normals.map(createRow));
    renderedNormals = JSON.stringify(normals);
    for (const [index, slider] of list.querySelectorAll("input").entries()) {
      slider.valueAsNumber = clips[index].offset;
    }
    addSelect.disabled = clips.length >= maxClips;
  });
}
