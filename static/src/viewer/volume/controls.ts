/** Keyboard commands and pointer help of the volume viewer. */

import type { Command, HelpRow } from "../commands";
import { clamp } from "../dom";
import type { Vec2, VolumeLayout } from "../layouts";
import { COLOUR_MAPS, type ColourMap } from "./colours";
import type { ViewState } from "./state";

export const ZOOM_STEP = 1.25;
const PAN_MM = 40;
const SPHERE_RADIUS_MM = 15;
const UP_DOWN_LEFT_RIGHT: Vec2[] = [
  [0, -1],
  [0, 1],
  [-1, 0],
  [1, 0],
];

export const POINTER_HELP: HelpRow[] = [
  [["Click"], "Move the crosshair; on the MIP, to the hottest voxel there"],
  [["Drag"], "Move the crosshair or the sphere; turn the MIP"],
  [["Wheel"], "Scroll through the slices"],
  [["Ctrl wheel", "Pinch"], "Zoom"],
  [["Shift drag", "Middle drag"], "Pan"],
  [["Right drag"], "Window"],
  [["Double click"], "Enlarge one view"],
];

export function getUnitLabel({ units }: VolumeLayout): string {
  return { SUVbw: "SUV", HU: "HU", arbitrary: "Value" }[units];
}

function getNextItem<Item>(items: readonly Item[], item: Item): Item {
  return items[(items.indexOf(item) + 1) % items.length];
}

function createNavigationCommands(view: ViewState): Command[] {
  const commands: Command[] = [
    {
      keys: ["ArrowUp", "ArrowDown"],
      help: "Scroll through the slices",
      run: (keyIndex) => view.scroll(view.activePlane, keyIndex ? 1 : -1),
    },
    {
      keys: ["PageUp", "PageDown"],
      help: "Scroll by ten slices",
      run: (keyIndex) => view.scroll(view.activePlane, keyIndex ? 10 : -10),
    },
    {
      keys: ["ArrowLeft", "ArrowRight"],
      help: "Turn the MIP",
      run: (keyIndex) => view.scroll(view.mip, keyIndex ? 1 : -1),
    },
    {
      keys: ["Up", "Down", "Left", "Right"].map((direction) => `Shift+Arrow${direction}`),
      help: "Move the crosshair",
      run: (keyIndex) => view.stepCursor(UP_DOWN_LEFT_RIGHT[keyIndex]),
    },
    {
      keys: ["+", "-"],
      help: "Zoom in, zoom out",
      run: (keyIndex) => view.zoomBy(keyIndex ? 1 / ZOOM_STEP : ZOOM_STEP),
    },
    {
      keys: ["i", "k", "j", "l"],
      help: "Pan",
      run: (keyIndex) => {
        const [right, down] = UP_DOWN_LEFT_RIGHT[keyIndex];
        view.pan(view.activePlane, [(right * PAN_MM) / view.zoom, (down * PAN_MM) / view.zoom]);
      },
    },
    {
      keys: ["[", "]"],
      help: "Shrink or grow the sphere",
      run: (keyIndex) => {
        if (view.sphere)
          view.sphere.radiusMm = clamp(view.sphere.radiusMm + (keyIndex ? 1 : -1), 2, 50);
      },
    },
  ];
  return commands.map((command) => ({ ...command, repeats: true }));
}

export function createVolumeCommands(view: ViewState, hasCt: boolean): Command[] {
  const toggle = (name: "enlarged" | "crosshairs" | "spinning") => () => {
    view[name] = !view[name];
  };
  const cycle =
    <Name extends keyof ViewState>(name: Name, choices: readonly ViewState[Name][]) =>
    () => {
      view[name] = getNextItem(choices, view[name]);
    };
  const formatValue = (value: number) => String(Number(value.toPrecision(3))).replace("-", "−");
  const fusion: Command = {
    keys: ["f"],
    help: "PET, PET fused with CT, or CT",
    run: cycle("layers", ["PET", "Fused", "CT"]),
    buttons: () => [{ PET: "Fuse with CT", Fused: "CT only", CT: "PET only" }[view.layers]],
  };
  return [
    ...createNavigationCommands(view),
    {
      keys: ["w"],
      help: "Next window",
      run: cycle("window", view.windows),
      buttons: () => [`${getUnitLabel(view.layout)} ${view.window.map(formatValue).join(" to ")}`],
    },
    {
      keys: ["c"],
      help: "Next colour map",
      run: cycle("colourMap", Object.keys(COLOUR_MAPS) as ColourMap[]),
      buttons: () => [view.colourMap],
    },
    ...(hasCt ? [fusion] : []),
    {
      keys: ["v"],
      help: "Next view: the keys act on the outlined one",
      run: cycle("activePlane", view.planes),
      buttons: () => [view.activePlane.name],
    },
    {
      keys: ["e"],
      help: "Enlarge the outlined view",
      run: toggle("enlarged"),
      buttons: () => [view.enlarged ? "All views" : "Enlarge"],
    },
    {
      keys: ["m"],
      help: "Spin the MIP",
      run: toggle("spinning"),
      buttons: () => [view.spinning ? "Stop MIP" : "Spin MIP"],
    },
    {
      keys: ["s"],
      help: "Measure in a sphere at the crosshair; again to remove it",
      run: () => {
        const isAtCursor = view.sphere && String(view.sphere.centre) === String(view.cursor);
        const radiusMm = view.sphere?.radiusMm ?? SPHERE_RADIUS_MM;
        view.sphere = isAtCursor ? null : { centre: view.cursor, radiusMm };
      },
      buttons: () => ["Sphere"],
    },
    { keys: ["h"], help: "Hide or show the crosshair", run: toggle("crosshairs") },
    { keys: ["r"], help: "Reset the view", run: () => view.reset(), buttons: () => ["Reset"] },
  ];
}
