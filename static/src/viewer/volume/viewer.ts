import type { Command } from "../commands";
import { createHtml, setText } from "../dom";
import type { Vec3, VolumeLayout } from "../layouts";
import { Viewer } from "../viewer";
import { arrangePanes } from "./arrangement";
import { Palette } from "./colours";
import { createVolumeCommands, getUnitLabel, POINTER_HELP } from "./controls";
import type { Mark } from "./overlay";
import { type Layer, Pane, type PaneContext } from "./pane";
import { measureSphere } from "./sphere";
import { MIP_STEP_DEGREES, ViewState } from "./state";
import { buildValueTable, Voxels } from "./voxels";

const SPIN_STEP_MS = 110;

/** Volumes on one grid, side by side, each in three planes and a MIP. Navigation is linked. */
export class VolumeViewer extends Viewer implements PaneContext {
  readonly commands: Command[];
  readonly pointerHelp = POINTER_HELP;
  readonly view: ViewState;
  ct: Layer | null = null;
  hoveredVoxel: Vec3 | null = null;
  marks: Mark[] = [];
  regions: Voxels | null = null;

  private readonly values: Float64Array;
  private readonly stacks;
  private ctState: "" | "Loading the CT…" | "The CT could not be loaded." = "";
  private lastSpinMs = 0;
  private sphereKey = "";

  constructor(
    private readonly layout: VolumeLayout,
    sides: { label: string; codes: Uint16Array }[],
    private readonly fetchCt: (() => Promise<Uint16Array>) | null,
  ) {
    super();
    this.view = new ViewState(layout);
    this.commands = createVolumeCommands(this.view, fetchCt !== null);
    this.values = buildValueTable(layout.scale);
    const palette = new Palette(this.values);
    this.stacks = sides.map(({ label, codes }) => {
      const voxels = new Voxels(codes, layout);
      const panes = this.view.planes.map((plane) => new Pane(plane, { voxels, palette }, this));
      const grid = createHtml("div", { class: "cuts" }, ...panes.map((pane) => pane.element));
      const value = createHtml("span", { class: "value" });
      const measures = createHtml("span", { class: "measures" });
      const heading = createHtml("div", { class: "side-label" }, label);
      const readout = createHtml("div", { class: "readout" }, value, measures);
      this.sides.append(createHtml("div", { class: "side" }, heading, grid, readout));
      return { voxels, panes, grid, value, measures };
    });
  }

  showRegions(codes: Uint16Array): void {
    this.regions = new Voxels(codes, this.layout);
    this.redraw();
  }

  override handleKey(event: KeyboardEvent): void {
    this.hoveredVoxel = null;
    super.handleKey(event);
  }

  getDisplayState() {
    const { window, colourMap, zoom, layers } = this.view;
    const [window_low, window_high] = window;
    return {
      window_low,
      window_high,
      colour_map: colourMap,
      zoom: Number(zoom.toFixed(2)),
      layers,
    };
  }

  override dispose(): void {
    for (const { panes } of this.stacks) for (const pane of panes) pane.dispose();
    super.dispose();
  }

  protected draw(forceRedraw: boolean): void {
    const { view, stacks } = this;
    if (view.spinning) this.advanceSpin();
    this.requestCt();
    const visiblePlanes = view.enlarged ? [view.activePlane] : view.planes;
    const { clientWidth, clientHeight } = stacks[0].grid;
    const enlarged = view.enlarged ? view.activePlane : null;
    const { template, pxPerMm } = arrangePanes(view.planes, enlarged, [clientWidth, clientHeight]);
    for (const { grid, panes } of stacks) {
      grid.style.gridTemplate = template;
      for (const { element, plane } of panes) element.hidden = !visiblePlanes.includes(plane);
    }
    const visiblePanes = stacks.flatMap(({ panes }) =>
      panes.filter(({ plane }) => visiblePlanes.includes(plane)),
    );
    for (const pane of visiblePanes) pane.updateSize();
    for (const pane of visiblePanes) pane.draw(Math.max(pxPerMm, 0.01) * view.zoom, forceRedraw);
    this.updateReadouts();
  }

  private advanceSpin(): void {
    this.redraw();
    if (performance.now() - this.lastSpinMs < SPIN_STEP_MS) return;
    this.lastSpinMs = performance.now();
    this.view.mip.rotate(MIP_STEP_DEGREES);
  }

  private requestCt(): void {
    const grid = this.layout.ct;
    if (this.view.layers === "PET" && this.ctState !== "Loading the CT…") this.ctState = "";
    if (this.view.layers === "PET" || this.ct || this.ctState || !grid || !this.fetchCt) return;
    this.ctState = "Loading the CT…";
    this.fetchCt()
      .then((codes) => {
        this.ct = {
          voxels: new Voxels(codes, grid),
          palette: new Palette(buildValueTable(grid.scale)),
        };
        this.ctState = "";
      })
      .catch(() => {
        this.ctState = "The CT could not be loaded.";
      })
      .finally(() => this.redraw());
  }

  private updateReadouts(): void {
    const { layout, values } = this;
    const { cursor, sphere } = this.view;
    const unit = getUnitLabel(layout);
    const isPet = layout.units === "SUVbw";
    const decimals = Math.max(0, -Math.floor(Math.log10(layout.scale.step) + 1e-9));
    const sphereKey = JSON.stringify(sphere);
    for (const { voxels, value, measures } of this.stacks) {
      const valueText = values[voxels.getCode(this.hoveredVoxel ?? cursor)].toFixed(decimals);
      setText(value, this.ctState || `${unit} ${valueText.replace(/^-(?=[0.]+$)/, "")}`);
      if (sphereKey === this.sphereKey) continue;
      if (!sphere) {
        setText(measures, "");
        continue;
      }
      const { mean, max, peak } = measureSphere(voxels, values, layout.spacing_mm, sphere, isPet);
      const statistics = Object.entries(isPet ? { mean, max, peak } : { mean, max }).map(
        ([name, statistic]) =>
          `${isPet ? unit : ""}${name} ${statistic.toFixed(isPet ? 2 : decimals + 1)}`,
      );
      setText(measures, [`⌀ ${2 * sphere.radiusMm} mm`, ...statistics].join(" · "));
    }
    this.sphereKey = sphereKey;
  }
}
