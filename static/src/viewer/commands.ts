/** One list of commands defines the key bindings, the toolbar and the help table. */

import { createHtml } from "./dom";

export interface Command {
  /** `KeyboardEvent.key` values; letters in lower case, other named keys with "Shift+". */
  keys: string[];
  help: string;
  /** `keyIndex` is the index in `keys` of the pressed key. */
  run: (keyIndex: number) => void;
  /** Return the toolbar captions. Caption n belongs to `keys[n]`. */
  buttons?: () => string[];
  /** Whether holding the key down repeats the command. */
  repeats?: boolean;
}

export type HelpRow = [input: string[], effect: string];

const KEY_LABELS: Record<string, string> = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  PageUp: "Page Up",
  PageDown: "Page Down",
  " ": "Space",
};

export function formatKey(key: string): string {
  const name = key.replace("Shift+", "");
  const label = KEY_LABELS[name] ?? (name.length === 1 ? name.toUpperCase() : name);
  return name === key ? label : `Shift ${label}`;
}

function normalizeKey(event: KeyboardEvent): string {
  // French and Czech keyboards need Shift for the digits of the top row.
  const digit = /^Digit(\d)$/.exec(event.code);
  if (digit && !event.shiftKey && !"+-".includes(event.key)) return digit[1];
  if (event.key === "=") return "+";
  if (event.key.length === 1) return event.key.toLowerCase();
  return event.shiftKey ? `Shift+${event.key}` : event.key;
}

/** Return whether the focused control handles this key natively. */
function isHandledByTarget({ target, key }: KeyboardEvent): boolean {
  if (!(target instanceof Element)) return false;
  if (target.matches("input[type=range]")) return key.startsWith("Arrow");
  if (target.matches("input, textarea, select")) return true;
  return target.matches("button, a, summary") && (key === "Enter" || key === " ");
}

export function runCommand(commands: Command[], event: KeyboardEvent): void {
  const isBrowserShortcut = (event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isBrowserShortcut || event.metaKey || event.defaultPrevented || isHandledByTarget(event))
    return;
  const key = normalizeKey(event);
  const command = commands.find(({ keys }) => keys.includes(key));
  if (!command) return;
  event.preventDefault();
  if (command.repeats || !event.repeat) command.run(command.keys.indexOf(key));
}

export function buildHelpRows(commands: Command[]): HelpRow[] {
  return commands.map(({ keys, help }) => [
    keys.length > 4 ? [`${keys[0]} to ${keys[keys.length - 1]}`] : keys.map(formatKey),
    help,
  ]);
}

export function buildHelpTable(caption: string, rows: HelpRow[]): HTMLElement {
  const tableRows = rows.map(([inputs, effect]) =>
    createHtml(
      "tr",
      {},
      createHtml("th", { scope: "row" }, ...inputs.map((input) => createHtml("kbd", {}, input))),
      createHtml("td", {}, effect),
    ),
  );
  return createHtml("table", { class: "keys" }, createHtml("caption", {}, caption), ...tableRows);
}
