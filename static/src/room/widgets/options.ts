import { createButton, createHtml } from "../../viewer/dom";
import { Widget, type WidgetContext } from "../widget";

/** One button for each option, which the digit keys also select. */
export default class OptionsWidget extends Widget {
  private readonly buttons: HTMLButtonElement[];

  constructor(context: WidgetContext) {
    super(context);
    this.buttons = this.item.options.map(({ label, value }, index) =>
      createButton({}, () => this.selectValue(value), createHtml("kbd", {}, `${index + 1}`), label),
    );
    this.body.append(...this.buttons);
  }

  override handleDigit(digit: number): void {
    const option = this.item.options[digit - 1];
    if (option) this.selectValue(option.value);
  }

  override render(): void {
    super.render();
    this.item.options.forEach(({ value }, index) => {
      this.buttons[index].ariaPressed = String(value === this.getSelectedValue());
    });
  }

  protected getSelectedValue(): unknown {
    return this.answer.value;
  }

  protected selectValue(value: number | string): void {
    const shouldClear = !this.item.required && value === this.getSelectedValue();
    this.setAnswer(shouldClear ? {} : { value }, !shouldClear);
  }
}
