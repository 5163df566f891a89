/** The base class of the widgets in `widgets/`, each of which takes the answer to one question. */

import type { Command } from "../viewer/commands";
import { createButton, createHtml } from "../viewer/dom";
import type { Viewer } from "../viewer/viewer";
import type { Answer, ScreenItem } from "./types";

const SIDE_PREFIXES = { "": "", left: "Left: ", right: "Right: " };

/** `isFinished` is true if the keyboard may move on from `widget` to the next question. */
export type ChangeListener = (widget: Widget, isFinished: boolean) => void;

export interface WidgetContext {
  item: ScreenItem;
  /** The saved or drafted answer, if there is one. */
  initialAnswer: Answer | undefined;
  viewer: Viewer;
  onChange: ChangeListener;
}

/** Blur `input` on Enter or Escape, so that the digit keys answer questions again. */
export function blurOnEnter(input: HTMLElement, onBlur: () => void): void {
  input.addEventListener("keydown", (event) => {
    const isExitKey = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
    if (!isExitKey || event.isComposing) return;
    event.preventDefault();
    input.blur();
    onBlur();
  });
}

export abstract class Widget {
  readonly item: ScreenItem;
  readonly element: HTMLFieldSetElement;
  /** Keyboard commands that the widget adds to its screen. */
  readonly commands: Command[] = [];
  /** The input that T focuses. The outline does not advance to a widget that has one. */
  readonly textInput: HTMLElement | null = null;
  protected readonly body = createHtml("div", { class: "options" });
  protected readonly onChange: ChangeListener;
  protected answer: Answer;
  /** Restored if the reader undoes "cannot assess", since it may hold many marks. */
  private answerBeforeDecline: Partial<Answer> = {};
  private readonly reasonInput = createHtml("input", {
    type: "text",
    maxlength: 500,
    placeholder: "Why not? Then press Enter",
    "aria-label": "Why it cannot be assessed",
  });
  private readonly declineButton = createButton(
    { class: "decline" },
    () => this.toggleDecline(),
    createHtml("kbd", {}, "X"),
    "Cannot assess",
  );

  constructor({ item, initialAnswer, onChange }: WidgetContext) {
    this.item = item;
    this.onChange = onChange;
    this.answer = structuredClone(initialAnswer) ?? { question: item.question, side: item.side };
    const legend = createHtml(
      "legend",
      {},
      createHtml("b", {}, SIDE_PREFIXES[item.side]),
      item.prompt,
    );
    const attributes = { class: `field ${item.side}`, "data-question": item.question };
    this.element = createHtml("fieldset", attributes, legend, this.body);
    if (!item.may_decline) return;
    this.element.append(this.declineButton, this.reasonInput);
    this.reasonInput.value = this.answer.cannot_assess ?? "";
    this.reasonInput.addEventListener("input", () =>
      this.setAnswer({ cannot_assess: this.reasonInput.value }, false),
    );
    blurOnEnter(this.reasonInput, () => onChange(this, !this.validationError));
  }

  /** Null while nothing has been entered. */
  get enteredAnswer(): Answer | null {
    const { question: _question, side: _side, ...content } = this.answer;
    return Object.values(content).some((value) => value !== undefined) ? this.answer : null;
  }

  /** The message to show if the answer cannot be saved yet, or null. */
  get validationError(): string | null {
    if (this.answer.cannot_assess?.trim() === "") return "Say why it cannot be assessed.";
    return this.item.required && !this.enteredAnswer ? "Answer the outlined question first." : null;
  }

  handleDigit(_digit: number): void {}

  toggleDecline(): void {
    if (!this.item.may_decline) return;
    const wasDeclined = this.answer.cannot_assess !== undefined;
    if (!wasDeclined) this.answerBeforeDecline = this.answer;
    const declined = { cannot_assess: this.reasonInput.value };
    this.setAnswer(wasDeclined ? this.answerBeforeDecline : declined, false);
    if (!wasDeclined) this.reasonInput.focus();
  }

  render(): void {
    this.reasonInput.hidden = this.answer.cannot_assess === undefined;
    this.declineButton.ariaPressed = String(!this.reasonInput.hidden);
  }

  protected setAnswer(content: Partial<Answer>, isFinished: boolean): void {
    this.answer = { question: this.item.question, side: this.item.side, ...content };
    this.onChange(this, isFinished);
  }
}
