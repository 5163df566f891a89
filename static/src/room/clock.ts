/** Time without input counts as active only up to this limit. */
const IDLE_TIMEOUT_MS = 120_000;

/** Measures the time spent on a screen, excluding breaks, hidden tabs and idle time. */
export class ActiveClock {
  private totalMs = 0;
  private lastReadAt = performance.now();
  private isRunning = false;
  private isVisible = !document.hidden;

  constructor() {
    for (const eventName of [
      "keydown",
      "pointerdown",
      "pointermove",
      "wheel",
      "visibilitychange",
    ]) {
      document.addEventListener(eventName, () => this.readElapsedMs(), {
        capture: true,
        passive: true,
      });
    }
  }

  reset(initialMs: number): void {
    this.totalMs = initialMs;
    this.isRunning = false;
  }

  setRunning(isRunning: boolean): void {
    if (isRunning === this.isRunning) return;
    this.readElapsedMs();
    this.isRunning = isRunning;
  }

  readElapsedMs(): number {
    const now = performance.now();
    if (this.isRunning && this.isVisible)
      this.totalMs += Math.min(now - this.lastReadAt, IDLE_TIMEOUT_MS);
    this.lastReadAt = now;
    this.isVisible = !document.hidden;
    return Math.round(this.totalMs);
  }
}
