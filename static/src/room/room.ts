import { buildHelpRows, type Command, runCommand } from "../viewer/commands";
import { setText } from "../viewer/dom";
import type { Viewer } from "../viewer/viewer";
import type { VolumeViewer } from "../viewer/volume/viewer";
import { ViewerCache } from "./cache";
import { generateId, LinkError, ReadingClient, retryUntilSuccess } from "./client";
import { ActiveClock } from "./clock";
import { AnswerForm } from "./form";
import * as page from "./page";
import { getElement } from "./page";
import { UnknownWidgetError } from "./registry";
import { JsonStorage } from "./storage";
import type { Answer, Feedback, IdleState, RoomState, Screen, ServerReply } from "./types";

const PREPARING_POLL_MS = 1500;

interface Draft {
  answers: Answer[];
  activeMs: number;
}

/** Shows one reader's screens, in the order that the server gives, and submits the answers. */
export class ReadingRoom {
  private readonly client: ReadingClient;
  private readonly viewerCache = new ViewerCache();
  private readonly clock = new ActiveClock();
  private readonly drafts = new JsonStorage<Draft>("sessionStorage", "readroom:draft:");
  private readonly helpDialog = getElement<HTMLDialogElement>("help");
  private readonly commands: Command[] = [
    { keys: ["Enter"], help: "Save, and go on", run: () => this.onEnter?.() },
    { keys: ["Backspace"], help: "Correct the answer before", run: () => this.startCorrection() },
    { keys: ["Escape"], help: "Leave a correction unsaved", run: () => this.cancelCorrection() },
    { keys: ["p"], help: "Take a break", run: () => this.startBreak() },
    { keys: ["?"], help: "This help", run: () => this.showHelp() },
  ];

  private active: { screen: Screen; viewer: Viewer; form: AnswerForm } | null = null;
  private onEnter: (() => void) | null = null;
  /** Incremented on each change of screen, so that a slow download cannot show a stale one. */
  private screenGeneration = 0;

  constructor(
    root: string,
    reader: string,
    private state: RoomState,
  ) {
    this.client = new ReadingClient(root, reader, () =>
      page.showStatus(
        "Not saved yet: no connection. Your answer is kept, and will be sent.",
        "bad",
      ),
    );
    const buttonIds = ["save", "back", "leave", "pause", "open-help"];
    buttonIds.forEach((id, index) => {
      getElement(id).addEventListener("mousedown", (event) => event.preventDefault());
      getElement(id).addEventListener("click", () => this.commands[index].run(0));
    });
    this.helpDialog.addEventListener("close", () => this.updateControls());
    addEventListener("keydown", (event) => this.handleKey(event));
    addEventListener("pagehide", () => this.saveDraft());
    addEventListener("focus", () => this.syncState());
    addEventListener("unhandledrejection", (event) => {
      const { reason } = event;
      if (reason instanceof LinkError) {
        this.clearScreen();
        this.showCard("This link does not work", reason.message);
        event.preventDefault();
      } else if (reason instanceof UnknownWidgetError) {
        const advice = "Reload it. If this message returns, tell the study team.";
        this.showCard("This question cannot be shown", `${reason.message} ${advice}`);
        event.preventDefault();
      }
    });
    setInterval(
      () => this.state.rest?.reason === "preparing" && this.syncState(),
      PREPARING_POLL_MS,
    );
  }

  async start(): Promise<void> {
    for (const submission of this.client.listUnsent())
      this.applyReply(await this.client.submitAnswers(submission));
    this.showCurrent();
  }

  private get mode(): page.Mode {
    return document.body.dataset.mode as page.Mode;
  }

  private get canAnswer(): boolean {
    return this.mode === "reading" && this.active?.viewer.blockingReason === null;
  }

  private get previousHandle(): string | null {
    if (this.active) return this.mode === "reading" ? this.active.screen.previous : null;
    return this.mode === "card" ? (this.state.rest?.previous ?? null) : null;
  }

  private handleKey(event: KeyboardEvent): void {
    if (this.helpDialog.open) {
      if (event.key === "?") this.helpDialog.close();
      return;
    }
    runCommand(this.commands, event);
    if (!this.active || this.mode === "card") return;
    if (this.canAnswer) runCommand(this.active.form.commands, event);
    this.active.viewer.handleKey(event);
  }

  private applyReply({ state, refusal }: ServerReply): void {
    this.state = state;
    page.showProgress(state);
    page.showStatus(refusal ?? "✓ Saved", refusal ? "bad" : "good");
  }

  /** Show the current screen of `state`, or the reason that there is none. */
  private showCurrent(): void {
    const { current, next, rest } = this.state;
    this.clearScreen();
    page.showProgress(this.state);
    this.viewerCache.retainScreens([current, next]);
    document.body.dataset.rest = rest?.reason ?? "";
    if (!current) {
      this.showIdleState(rest as IdleState);
    } else if (current.introduction !== null && !this.drafts.get(getDraftKey(current))) {
      this.viewerCache.loadScreen(current);
      const { title, text } = current.introduction;
      this.showCard(title, text, ["Go on", () => this.showScreen(current)]);
    } else {
      this.showScreen(current);
    }
  }

  private showIdleState({ title, text, until }: IdleState): void {
    const style = { dateStyle: "full", timeStyle: "short" } as const;
    const when = until ? ` ${new Date(until).toLocaleString("en-GB", style)}, your time.` : "";
    this.showCard(title, text + when);
  }

  private async showScreen(screen: Screen): Promise<void> {
    const screenGeneration = this.clearScreen();
    const createViewer = await retryUntilSuccess(
      async () =>
        screenGeneration === this.screenGeneration ? this.viewerCache.loadScreen(screen) : null,
      () => {
        setText(
          getElement("loading"),
          "The images have not arrived. Trying again. If this lasts, reload.",
        );
        this.syncState();
      },
    );
    if (!createViewer || screenGeneration !== this.screenGeneration) return;
    const draft = this.drafts.get(getDraftKey(screen));
    const viewer = createViewer();
    const form = new AnswerForm(screen.items, draft?.answers ?? screen.answers, viewer, () => {
      page.showStatus("");
      this.saveDraft();
      this.updateControls();
    });
    this.active = { screen, viewer, form };
    this.clock.reset(draft?.activeMs ?? 0);
    setText(
      getElement("where"),
      screen.revision ? `Correcting screen ${screen.number}` : screen.title,
    );
    setText(getElement("help-block"), screen.instructions);
    Object.assign(document.body.dataset, {
      kind: screen.exhibit.layout.kind,
      number: screen.number,
    });
    getElement("questions").replaceChildren(form.element);
    this.resumeReading();
    viewer.onChange = () => this.updateControls();
    viewer.mount(getElement("images"));
    // After the next paint, so that the download does not delay the images on screen.
    const { next } = this.state;
    requestAnimationFrame(() => setTimeout(() => next && this.viewerCache.loadScreen(next)));
  }

  private clearScreen(): number {
    this.saveDraft();
    this.active?.viewer.dispose();
    this.active = null;
    this.onEnter = null;
    setText(getElement("where"), "");
    setText(getElement("loading"), "Loading the images…");
    page.setMode("loading");
    this.updateControls();
    return ++this.screenGeneration;
  }

  private showCard(title: string, text: string, action?: [string, () => void]): void {
    this.onEnter = action?.[1] ?? null;
    page.showCard(title, text, action);
    this.updateControls();
  }

  private resumeReading(): void {
    this.onEnter = () => this.saveAnswers();
    page.setMode("reading");
    this.updateControls();
  }

  private startBreak(): void {
    if (this.mode !== "reading") return;
    const text = "The clock is stopped. You can close this page: your link brings you back here.";
    this.showCard("Take your time", text, ["Go on", () => this.resumeReading()]);
  }

  /** Update the controls and the clock from the current mode and screen. */
  private updateControls(): void {
    const { active, canAnswer, mode } = this;
    document.body.toggleAttribute("data-open", canAnswer);
    getElement("back").hidden = !this.previousHandle;
    getElement("leave").hidden = !active?.screen.revision;
    getElement("pause").hidden = !active;
    getElement<HTMLButtonElement>("save").disabled = !canAnswer && mode !== "feedback";
    getElement("save").classList.toggle("primary", active?.form.isComplete ?? false);
    setText(getElement("save-label"), mode === "feedback" ? "Next" : "Save and next");
    active?.form.setEnabled(canAnswer);
    if (mode !== "feedback") page.showHint(active?.viewer.blockingReason ?? null);
    active?.viewer.setCovered(mode === "card" || this.helpDialog.open);
    this.clock.setRunning(mode === "reading" && !this.helpDialog.open);
  }

  private saveDraft(): void {
    if (!this.active || this.mode === "saving" || this.mode === "feedback") return;
    const { screen, form } = this.active;
    this.drafts.set(getDraftKey(screen), {
      answers: form.answers,
      activeMs: this.clock.readElapsedMs(),
    });
  }

  private async saveAnswers(): Promise<void> {
    if (!this.active || !this.canAnswer) return;
    const { screen, viewer, form } = this.active;
    const error = form.activateFirstInvalid();
    if (error) return page.showStatus(error, "bad");
    page.setMode("saving");
    page.showStatus("Saving…");
    this.updateControls();
    const reply = await this.client.submitAnswers({
      id: generateId(),
      handle: screen.handle,
      replaces: screen.revision,
      answers: form.answers,
      active_ms: this.clock.readElapsedMs(),
      display: { ...page.getDisplayProperties(), ...viewer.getDisplayState() },
    });
    this.applyReply(reply);
    if (reply.refusal && reply.state.current?.handle === screen.handle) return this.resumeReading();
    this.drafts.remove(getDraftKey(screen));
    if (reply.feedback) this.showFeedback(reply.feedback, viewer as VolumeViewer);
    else this.showCurrent();
  }

  private showFeedback({ text, lesions }: Feedback, viewer: VolumeViewer): void {
    viewer.marks.push(
      ...lesions.map((voxel) => ({ voxel, label: "lesion", style: "truth" as const })),
    );
    if (lesions.length) viewer.view.moveCursor(lesions[0]);
    viewer.redraw();
    this.onEnter = () => this.showCurrent();
    page.setMode("feedback");
    page.showHint(text);
    this.updateControls();
  }

  private async startCorrection(): Promise<void> {
    const { previousHandle, screenGeneration } = this;
    if (!previousHandle) return;
    const screen = await this.client.fetchScreen(previousHandle);
    if (screenGeneration !== this.screenGeneration || this.mode === "saving") return;
    if (!screen) return page.showStatus("That answer cannot be changed now.", "bad");
    page.showStatus("");
    this.viewerCache.retainScreens([this.state.current, this.state.next]);
    await this.showScreen(screen);
  }

  private cancelCorrection(): void {
    if (this.mode !== "reading" || !this.active?.screen.revision) return;
    const key = getDraftKey(this.active.screen);
    this.showCurrent();
    this.drafts.remove(key);
  }

  /** Apply changes that were made in another tab, on another device or to the study. */
  private async syncState(): Promise<void> {
    const previousState = this.state;
    const state = await this.client.fetchState();
    if (!state) return;
    const getPosition = ({ current, rest }: RoomState) => current?.handle ?? rest?.reason;
    if (
      this.state !== previousState ||
      this.mode === "saving" ||
      getPosition(state) === getPosition(previousState)
    )
      return;
    this.state = state;
    this.showCurrent();
  }

  private showHelp(): void {
    const { viewer, form } = this.active ?? {};
    page.showHelp({
      Answering: buildHelpRows([...(form?.commands ?? []), ...this.commands]),
      Viewing: buildHelpRows(viewer?.commands ?? []),
      "Mouse and touch": viewer?.pointerHelp ?? [],
    });
    this.updateControls();
  }
}

function getDraftKey({ handle, revision }: Screen): string {
  return `${handle}:${revision}`;
}
