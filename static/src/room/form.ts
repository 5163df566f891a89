import type { Command } from "../viewer/commands";
import { createHtml } from "../viewer/dom";
import type { Viewer } from "../viewer/viewer";
import { createWidget } from "./registry";
import type { Answer, ScreenItem } from "./types";
import type { ChangeListener, Widget } from "./widget";

/** The questions of one screen. The digit keys answer the active widget, which is outlined. */
export class AnswerForm {
  readonly element = createHtml("div", { class: "fields" });
  readonly commands: Command[];
  private readonly widgets: Widget[];
  private activeWidget: Widget | undefined;

  constructor(items: ScreenItem[], answers: Answer[], viewer: Viewer, onChange: () => void) {
    const handleChange: ChangeListener = (widget, isFinished) => {
      this.activateWidget((isFinished && this.findNextUnanswered(widget)) || widget);
      onChange();
    };
    this.widgets = items.map((item) => {
      const initialAnswer = answers.find(
        ({ question, side }) => question === item.question && side === item.side,
      );
      return createWidget({ item, initialAnswer, viewer, onChange: handleChange });
    });
    this.element.append(...this.widgets.map((widget) => widget.element));
    this.commands = this.createCommands();
    this.activateWidget(this.widgets.find((widget) => widget.validationError) ?? this.widgets[0]);
  }

  get answers(): Answer[] {
    return this.widgets.flatMap((widget) => widget.enteredAnswer ?? []);
  }

  get isComplete(): boolean {
    return this.widgets.every((widget) => !widget.validationError);
  }

  /** Activate the first widget that has a validation error, and return that error. */
  activateFirstInvalid(): string | null {
    const widget = this.widgets.find((widget) => widget.validationError);
    if (widget) this.activateWidget(widget);
    return widget?.validationError ?? null;
  }

  setEnabled(isEnabled: boolean): void {
    for (const { element } of this.widgets) {
      if (element.disabled === isEnabled) element.disabled = !isEnabled;
    }
  }

  /** Return the first unanswered widget after `current`, or else before it. Text is skipped. */
  private findNextUnanswered(current: Widget): Widget | undefined {
    const { widgets } = this;
    const unanswered = widgets.filter((widget) => !widget.enteredAnswer && !widget.textInput);
    const currentIndex = widgets.indexOf(current);
    return unanswered.find((widget) => widgets.indexOf(widget) > currentIndex) ?? unanswered[0];
  }

  private activateWidget(activeWidget: Widget): void {
    this.activeWidget = activeWidget;
    for (const widget of this.widgets) {
      widget.element.classList.toggle("active", widget === activeWidget);
      widget.render();
    }
    activeWidget.element.scrollIntoView({ block: "nearest" });
  }

  private createCommands(): Command[] {
    const { widgets } = this;
    const getNext = (candidates: Widget[]) =>
      candidates[(candidates.indexOf(this.activeWidget as Widget) + 1) % candidates.length];
    const textWidgets = widgets.filter((widget) => widget.textInput);
    const focusText = () => {
      const widget =
        textWidgets.find((widget) => widget === this.activeWidget && !widget.enteredAnswer) ??
        getNext(textWidgets);
      this.activateWidget(widget);
      widget.textInput?.focus();
    };
    const optionalCommands: [isAvailable: boolean, command: Command][] = [
      [
        widgets.length > 1,
        { keys: ["q"], help: "Next question", run: () => this.activateWidget(getNext(widgets)) },
      ],
      [
        widgets.some(({ item }) => item.may_decline),
        { keys: ["x"], help: "Cannot assess", run: () => this.activeWidget?.toggleDecline() },
      ],
      [textWidgets.length > 0, { keys: ["t"], help: "Type a comment", run: focusText }],
    ];
    return [
      {
        keys: [..."123456789"],
        help: "Answer the outlined question",
        run: (keyIndex) => this.activeWidget?.handleDigit(keyIndex + 1),
      },
      ...optionalCommands.flatMap(([isAvailable, command]) => (isAvailable ? [command] : [])),
      ...widgets.flatMap((widget) => widget.commands),
    ];
  }
}
