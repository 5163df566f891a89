/** Drives `templates/reading/_case_viewer.html`. */

import { buildHelpRows, buildHelpTable } from "../viewer/commands";
import { createButton, createHtml } from "../viewer/dom";
import type { Exhibit, Vec2, Vec3, VolumeLayout } from "../viewer/layouts";
import { downloadCodes, loadViewer } from "../viewer/load";
import type { Viewer } from "../viewer/viewer";
import type { VolumeViewer } from "../viewer/volume/viewer";
import { type GridGeometry, toPatientMm, toVoxel } from "./grid";

interface CaseDescription {
  arms: { id: string; name: string; shown: boolean }[];
  error?: string;
  max_arms: number;
  exhibit: Exhibit;
  grid: GridGeometry | null;
  regions: { name: string; centre_mm: Vec3; colour: number }[];
  regions_url: string;
}

export class CaseViewer {
  private viewer: Viewer | null = null;
  private armIds: string;
  /** The cursor in patient coordinates, preserved when the selection of arms changes. */
  private cursorMm: Vec3 | null;
  /** From the page's `window=LOW,HIGH` parameter; null for the scan's default. */
  private readonly initialWindow: Vec2 | null;
  private readonly imageContainer: HTMLElement;

  constructor(private readonly root: HTMLElement) {
    this.armIds = root.dataset.arms ?? "";
    const coordinates = root.dataset.at?.split(",").map(Number) ?? [];
    this.cursorMm =
      coordinates.length === 3 && coordinates.every(Number.isFinite) ? (coordinates as Vec3) : null;
    const limits = new URLSearchParams(location.search).get("window")?.split(",") ?? [];
    const [low, high] = limits.map(Number);
    this.initialWindow = Number.isFinite(high - low) && low < high ? [low, high] : null;
    this.imageContainer = this.getElement("images");
    this.imageContainer.addEventListener("keydown", (event) => this.viewer?.handleKey(event));
    this.imageContainer.addEventListener("pointerdown", () =>
      this.imageContainer.focus({ preventScroll: true }),
    );
  }

  async open(): Promise<void> {
    const { armIds: arms } = this;
    this.showMessage("Loading the images…");
    try {
      const response = await fetch(`${this.root.dataset.url}?${new URLSearchParams({ arms })}`);
      const description: CaseDescription = await response.json();
      if (arms !== this.armIds) return;
      this.renderArmCheckboxes(description);
      if (description.error) return this.showMessage(description.error);
      const createViewer = await loadViewer(description.exhibit);
      if (arms === this.armIds) await this.mountViewer(createViewer(), description);
    } catch {
      if (arms === this.armIds)
        this.showMessage("The images could not be loaded. Please reload the page.");
    }
  }

  private getElement(name: string): HTMLElement {
    return this.root.querySelector(`.case-${name}`) as HTMLElement;
  }

  private showMessage(text: string): void {
    this.viewer?.dispose();
    this.viewer = null;
    delete this.root.dataset.drawn;
    this.imageContainer.replaceChildren(createHtml("p", { role: "status" }, text));
    this.getElement("regions").replaceChildren();
  }

  private renderArmCheckboxes({ arms, max_arms }: CaseDescription): void {
    const shownCount = arms.filter((arm) => arm.shown).length;
    const checkboxes = arms.map(({ id, shown }) => {
      const checkbox = createHtml("input", { type: "checkbox", value: id });
      checkbox.checked = shown;
      checkbox.disabled = shown ? shownCount === 1 : shownCount === max_arms;
      checkbox.addEventListener("change", () => {
        this.armIds = checkboxes.flatMap(({ checked, value }) => (checked ? value : [])).join(",");
        this.open();
      });
      return checkbox;
    });
    const labels = arms.map(({ name }, index) => createHtml("label", {}, checkboxes[index], name));
    this.getElement("arms").replaceChildren(...(arms.length > 1 ? labels : []));
  }

  private async mountViewer(viewer: Viewer, description: CaseDescription): Promise<void> {
    this.viewer?.dispose();
    this.viewer = viewer;
    viewer.mount(this.imageContainer);
    this.getElement("help").replaceChildren(
      buildHelpTable("Keys, after a click on the images", buildHelpRows(viewer.commands)),
      buildHelpTable("Mouse and touch", viewer.pointerHelp),
    );
    if (description.grid)
      await this.connectPatientCoordinates(viewer as VolumeViewer, description.grid, description);
    this.root.dataset.drawn = "";
  }

  private async connectPatientCoordinates(
    viewer: VolumeViewer,
    grid: GridGeometry,
    description: CaseDescription,
  ): Promise<void> {
    const { view } = viewer;
    const { regions, regions_url, exhibit } = description;
    const moveCursorTo = (pointMm: Vec3) => {
      view.moveCursor(toVoxel(grid, pointMm));
      viewer.redraw();
    };
    if (this.initialWindow) {
      view.window = this.initialWindow;
      viewer.redraw();
    }
    if (this.cursorMm) moveCursorTo(this.cursorMm);
    // The inputs keep their values until the cursor or the sphere changes.
    const serializeTarget = () => JSON.stringify(view.sphere ?? view.cursor);
    let lastTarget = serializeTarget();
    viewer.onChange = () => {
      this.cursorMm = toPatientMm(grid, view.cursor);
      if (lastTarget === serializeTarget()) return;
      lastTarget = serializeTarget();
      fillInputs(toPatientMm(grid, view.sphere?.centre ?? view.cursor), view.sphere?.radiusMm);
    };
    const legend = regions.map(({ name, centre_mm, colour }) => {
      const swatch = createHtml("span", { class: `dot region-${colour}` });
      return createButton(
        { title: "Go to this region" },
        () => moveCursorTo(centre_mm),
        swatch,
        name,
      );
    });
    this.getElement("regions").replaceChildren(...legend);
    if (!regions.length) return;
    viewer.showRegions(await downloadCodes(regions_url, exhibit.layout as VolumeLayout));
  }
}

function fillInputs([x, y, z]: Vec3, radius: number | undefined): void {
  for (const [name, value] of Object.entries({ x, y, z, radius })) {
    if (value === undefined) continue;
    for (const input of document.querySelectorAll<HTMLInputElement>(`[data-viewer=${name}]`)) {
      input.value = String(Number(value.toFixed(2)));
    }
  }
}
