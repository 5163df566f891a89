import type { Command } from "../../viewer/commands";
import { createButton, createHtml } from "../../viewer/dom";
import type { VolumeViewer } from "../../viewer/volume/viewer";
import type { RatedMark } from "../types";
import type { WidgetContext } from "../widget";
import OptionsWidget from "./options";

/** Lesion marks, placed at the crosshair. The options rate the selected mark. */
export default class MarksWidget extends OptionsWidget {
  override readonly commands: Command[] = [
    {
      keys: ["d"],
      help: "Mark a lesion at the crosshair, then rate it",
      run: () => this.addMark(),
    },
    { keys: ["Delete"], help: "Remove the chosen mark", run: () => this.removeMark() },
    { keys: ["g"], help: "Go to the next mark", run: () => this.selectMark(this.markIndex + 1) },
    { keys: ["n"], help: "No lesion", run: () => this.setNoLesion() },
  ];
  private readonly viewer: VolumeViewer;
  private readonly markList = createHtml("div", { class: "marks" });
  private readonly noLesionButton = createButton(
    {},
    () => this.setNoLesion(),
    createHtml("kbd", {}, "N"),
    "No lesion",
  );
  private markIndex = 0;

  constructor(context: WidgetContext) {
    super(context);
    this.viewer = context.viewer as VolumeViewer;
    const addButton = createButton(
      {},
      () => this.addMark(),
      createHtml("kbd", {}, "D"),
      "Mark at the crosshair",
    );
    const toolbar = createHtml("div", { class: "options" }, addButton, this.noLesionButton);
    this.body.before(toolbar, this.markList);
  }

  override get validationError(): string | null {
    const unratedIndex = this.marks.findIndex(({ rating }) => rating === null);
    if (unratedIndex >= 0) return `Rate mark ${unratedIndex + 1}.`;
    if (this.item.required && !this.enteredAnswer) return "Mark a lesion, or press N for none.";
    return super.validationError;
  }

  override render(): void {
    super.render();
    const { marks, markIndex } = this;
    this.body.hidden = !marks.length;
    this.noLesionButton.ariaPressed = String(this.answer.marks?.length === 0);
    this.noLesionButton.hidden = marks.length > 0;
    const markButtons = marks.map(({ rating }, index) => {
      const attributes = { "aria-pressed": String(index === markIndex) };
      const label = `Mark ${index + 1}: ${rating ?? "?"}`;
      return createButton(attributes, () => this.selectMark(index), label);
    });
    const removeButton = createButton(
      {},
      () => this.removeMark(),
      createHtml("kbd", {}, "Del"),
      "Remove",
    );
    this.markList.replaceChildren(...markButtons, ...(marks.length ? [removeButton] : []));
    this.viewer.marks = marks.map(({ voxel }, index) => ({
      voxel,
      label: `${index + 1}`,
      style: index === markIndex ? "chosen" : "mark",
    }));
    this.viewer.redraw();
  }

  protected override getSelectedValue(): unknown {
    return this.marks[this.markIndex]?.rating;
  }

  protected override selectValue(rating: number | string): void {
    const mark = this.marks[this.markIndex];
    if (!mark) return;
    const isFinished = this.marks.every((other) => other === mark || other.rating !== null);
    const marks = this.marks.with(this.markIndex, { ...mark, rating: Number(rating) });
    this.setAnswer({ marks }, isFinished);
  }

  private get marks(): RatedMark[] {
    return this.answer.marks ?? [];
  }

  private addMark(): void {
    const voxel = this.viewer.view.cursor;
    const otherMarks = this.marks.filter((mark) => String(mark.voxel) !== String(voxel));
    this.markIndex = otherMarks.length;
    this.setAnswer({ marks: [...otherMarks, { voxel, rating: null }] }, false);
  }

  private removeMark(): void {
    if (!this.marks.length) return;
    const marks = this.marks.toSpliced(this.markIndex, 1);
    this.markIndex = Math.max(marks.length - 1, 0);
    this.setAnswer(marks.length ? { marks } : {}, false);
  }

  private setNoLesion(): void {
    if (!this.marks.length) this.setAnswer({ marks: [] }, true);
  }

  private selectMark(index: number): void {
    if (!this.marks.length) return;
    this.markIndex = index % this.marks.length;
    this.viewer.view.moveCursor(this.marks[this.markIndex].voxel);
    this.onChange(this, false);
  }
}
