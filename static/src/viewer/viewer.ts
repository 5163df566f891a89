import { type Command, formatKey, type HelpRow, runCommand } from "./commands";
import { createButton, createHtml, setText } from "./dom";

/** Base class: a toolbar, one animation frame for all panes, and recovery from context loss. */
export abstract class Viewer {
  readonly toolbar = createHtml("div", { class: "tools", role: "group", "aria-label": "View" });
  protected readonly sides = createHtml("div", { class: "sides" });
  readonly element = createHtml("div", { class: "viewer" }, this.toolbar, this.sides);
  abstract readonly commands: Command[];
  abstract readonly pointerHelp: HelpRow[];
  /** Called after each draw, and when a canvas loses its context. */
  onChange: () => void = () => {};

  /** Whether a dialog or a card hides the images. */
  protected covered = false;
  private drawn = false;
  private disposed = false;
  private animationFrameId = 0;
  private readonly lostCanvases = new Set<EventTarget | null>();
  private readonly captionUpdaters: (() => void)[] = [];
  private readonly resizeObserver = new ResizeObserver(() => this.redraw());

  /** Draw every pane. `forceRedraw` is true on the first draw and after a context loss. */
  protected abstract draw(forceRedraw: boolean): void;

  /** Return the display settings, which are stored with the answers. */
  abstract getDisplayState(): Record<string, string | number | boolean>;

  /** The reason why the images cannot be scored yet, or null if they can. */
  get blockingReason(): string | null {
    return this.drawn ? null : "Drawing the images…";
  }

  mount(host: HTMLElement): void {
    this.toolbar.prepend(...this.commands.flatMap((command) => this.createButtons(command)));
    host.replaceChildren(this.element);
    // These events do not bubble, so listen in the capture phase.
    this.sides.addEventListener(
      "contextlost",
      ({ target }) => this.handleContextLost(target),
      true,
    );
    this.sides.addEventListener(
      "contextrestored",
      ({ target }) => this.handleContextRestored(target),
      true,
    );
    this.drawNow();
    this.resizeObserver.observe(this.sides);
  }

  setCovered(covered: boolean): void {
    if (covered !== this.covered) this.redraw();
    this.covered = covered;
  }

  handleKey(event: KeyboardEvent): void {
    runCommand(this.commands, event);
    this.redraw();
  }

  redraw(): void {
    if (!this.disposed) this.animationFrameId ||= requestAnimationFrame(() => this.drawNow());
  }

  dispose(): void {
    this.disposed = true;
    cancelAnimationFrame(this.animationFrameId);
    this.resizeObserver.disconnect();
    this.element.remove();
  }

  private drawNow(): void {
    this.animationFrameId = 0;
    if (this.lostCanvases.size) return;
    for (const update of this.captionUpdaters) update();
    this.draw(!this.drawn);
    this.drawn = true;
    this.onChange();
  }

  private handleContextLost(canvas: EventTarget | null): void {
    this.lostCanvases.add(canvas);
    this.drawn = false;
    this.onChange();
  }

  private handleContextRestored(canvas: EventTarget | null): void {
    this.lostCanvases.delete(canvas);
    this.drawn = false;
    this.redraw();
  }

  private createButtons({ keys, help, run, buttons }: Command): HTMLElement[] {
    if (!buttons) return [];
    return buttons().map((_, keyIndex) => {
      const caption = createHtml("span");
      this.captionUpdaters.push(() => setText(caption, buttons()[keyIndex]));
      const handleClick = () => {
        run(keyIndex);
        this.redraw();
      };
      return createButton(
        { title: help },
        handleClick,
        createHtml("kbd", {}, formatKey(keys[keyIndex])),
        caption,
      );
    });
  }
}
