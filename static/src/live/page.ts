/** Element lookup, notices and HTTP requests for the live view. */

export function getElement<T extends Element = HTMLElement>(id: string): T {
  return document.querySelector(`#${id}`) as T;
}

export function setNotice(id: "problem" | "message", text: string): void {
  getElement(id).textContent = text;
  getElement(id).hidden = !text;
}

/** An error response. `message` is the server's error text. */
export class RequestRejectedError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export async function sendRequest(url: string, body?: object): Promise<Response> {
  const token = document.querySelector<HTMLInputElement>("[name=csrfmiddlewaretoken]")?.value ?? "";
  const headers = { "Content-Type": "application/json", "X-CSRFToken": token };
  const response = await fetch(
    url,
    body && { method: "POST", headers, body: JSON.stringify(body) },
  );
  if (response.ok && !response.redirected) return response;
  const errors = await response.json().catch(() => ({}));
  const message = Object.values(errors).join(" ") || "The site refused. Reload the page.";
  throw new RequestRejectedError(message, response.status);
}

/** Display `error` and return whether it is transient (a network error or HTTP 503). */
export function showError(error: unknown): boolean {
  const isRejected = error instanceof RequestRejectedError;
  setNotice("problem", isRejected ? error.message : "The site cannot be reached.");
  return !isRejected || error.status === 503;
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
