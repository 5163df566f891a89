import { JsonStorage } from "./storage";
import type { RoomState, Screen, ServerReply, Submission } from "./types";

const TIMEOUT_MS = 15_000;
const MAX_RETRY_DELAY_MS = 5000;

/** The reader's link is invalid or revoked, so the request must not be retried. */
export class LinkError extends Error {}

/** Retry `attempt` with exponential backoff, and immediately on an `online` event. */
export async function retryUntilSuccess<Result>(
  attempt: () => Promise<Result>,
  onFailure: () => Promise<void> | void,
): Promise<Result> {
  for (let delayMs = 250; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof LinkError) throw error;
      await onFailure();
    }
    await new Promise<void>((resolve) => {
      const stopWaiting = () => {
        removeEventListener("online", stopWaiting);
        resolve();
      };
      addEventListener("online", stopWaiting);
      setTimeout(stopWaiting, delayMs);
    });
  }
}

/** Return 16 random bytes in hexadecimal. `crypto.randomUUID` is unavailable without TLS. */
export function generateId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Submissions stay in an outbox until the server replies. Resending one is idempotent. */
export class ReadingClient {
  private readonly outbox: JsonStorage<Submission>;

  constructor(
    private readonly root: string,
    reader: string,
    private readonly onOffline: () => void,
  ) {
    this.outbox = new JsonStorage("localStorage", `readroom:outbox:${reader}:`);
  }

  listUnsent(): Submission[] {
    return this.outbox.getAll();
  }

  /** Return the current state, or null without a connection. */
  async fetchState(): Promise<RoomState | null> {
    return (await this.tryRequest<ServerReply>("state"))?.state ?? null;
  }

  /** Return an earlier screen, or null if it cannot be corrected now. */
  async fetchScreen(handle: string): Promise<Screen | null> {
    return (await this.tryRequest<{ screen: Screen | null }>(`${handle}/`))?.screen ?? null;
  }

  async submitAnswers(submission: Submission): Promise<ServerReply> {
    const { handle, ...body } = submission;
    this.outbox.set(submission.id, submission);
    const send = () => this.sendRequest<ServerReply>(`${handle}/answers`, body);
    const reply = await retryUntilSuccess(send, this.onOffline);
    this.outbox.remove(submission.id);
    return reply;
  }

  private tryRequest<Result>(path: string): Promise<Result | null> {
    return this.sendRequest<Result>(path).catch((error) => {
      if (error instanceof LinkError) throw error;
      return null;
    });
  }

  private async sendRequest<Result>(path: string, body?: object): Promise<Result> {
    const response = await fetch(this.root + path, {
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
      ...(body && {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(body),
      }),
    });
    // The HTML of a proxy or a captive portal fails to parse, which counts as no connection.
    const reply = await response.json();
    if (reply.link_error) throw new LinkError(reply.link_error);
    if (!response.ok && !reply.refusal) throw new Error(`The server answered ${response.status}.`);
    return reply;
  }
}
