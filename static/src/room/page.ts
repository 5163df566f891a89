/** Updates the elements of `templates/reading/room.html`. */

import { buildHelpTable, type HelpRow } from "../viewer/commands";
import { createButton, createHtml, setText } from "../viewer/dom";
import type { RoomState } from "./types";

export function getElement<ElementType extends HTMLElement = HTMLElement>(id: string): ElementType {
  return document.getElementById(id) as ElementType;
}

/** The state of the page. The style sheet selects the visible elements by it. */
export type Mode = "loading" | "reading" | "saving" | "feedback" | "card";

export function setMode(mode: Mode): void {
  if (document.body.dataset.mode !== mode) document.body.dataset.mode = mode;
}

export function showProgress({ done, total, sitting }: RoomState): void {
  Object.assign(getElement("progress"), { max: total || 1, value: done });
  setText(getElement("count"), [sitting, `${done} of ${total} done`].filter(Boolean).join(" · "));
}

export function showStatus(text: string, tone: "" | "good" | "bad" = ""): void {
  setText(getElement("status"), text);
  getElement("status").className = tone;
}

export function showHint(text: string | null): void {
  setText(getElement("hint"), text ?? "");
}

/** Show a message in place of the images. */
export function showCard(title: string, text: string, action?: [string, () => void]): void {
  const paragraphs = text.split(/\n\s*\n/).map((paragraph) => createHtml("p", {}, paragraph));
  getElement("card").replaceChildren(createHtml("h2", {}, title), ...paragraphs);
  if (action) {
    const [label, onPress] = action;
    getElement("card").append(
      createButton({ class: "primary" }, onPress, label, createHtml("kbd", {}, "Enter")),
    );
  }
  setMode("card");
}

export function showHelp(tables: Record<string, HelpRow[]>): void {
  const nonEmptyTables = Object.entries(tables).filter(([, rows]) => rows.length);
  getElement("help-keys").replaceChildren(
    ...nonEmptyTables.map(([caption, rows]) => buildHelpTable(caption, rows)),
  );
  getElement<HTMLDialogElement>("help").showModal();
}

export function getDisplayProperties() {
  return {
    screen_px: `${screen.width}x${screen.height}`,
    window_px: `${innerWidth}x${innerHeight}`,
    device_pixel_ratio: devicePixelRatio,
    colour_depth: screen.colorDepth,
    touch: matchMedia("(pointer: coarse)").matches,
    browser: navigator.userAgent.slice(0, 200),
  };
}
