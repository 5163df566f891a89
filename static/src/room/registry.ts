/** The widgets by name. A question type's `widget` names the module in `widgets/` that draws it. */

import type { Widget, WidgetContext } from "./widget";

type WidgetClass = new (context: WidgetContext) => Widget;

const WIDGETS = import.meta.glob<WidgetClass>("./widgets/*.ts", { eager: true, import: "default" });

export class UnknownWidgetError extends Error {}

/** Return the widget that `context.item` names, or throw `UnknownWidgetError`. */
export function createWidget(context: WidgetContext): Widget {
  const name = context.item.kind;
  const widgetClass = WIDGETS[`./widgets/${name}.ts`];
  if (!widgetClass) throw new UnknownWidgetError(`This page has no widget named “${name}”.`);
  return new widgetClass(context);
}
