import { createHtml } from "../../viewer/dom";
import { blurOnEnter, Widget, type WidgetContext } from "../widget";

/** A text area. */
export default class TextWidget extends Widget {
  override readonly textInput: HTMLTextAreaElement;

  constructor(context: WidgetContext) {
    super(context);
    const keyHint = matchMedia("(pointer: coarse)").matches
      ? ""
      : "Press T to type, and Enter to finish.";
    const input = createHtml("textarea", {
      rows: 2,
      maxlength: 5000,
      placeholder: (this.item.required ? "" : "Optional. ") + keyHint,
      "aria-label": this.item.prompt,
    });
    input.value = String(this.answer.value ?? "");
    input.addEventListener("input", () =>
      this.setAnswer(input.value.trim() ? { value: input.value } : {}, false),
    );
    blurOnEnter(input, () => this.onChange(this, true));
    this.body.append(input);
    this.textInput = input;
  }
}
