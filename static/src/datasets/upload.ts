/** Uploads dropped or selected files through the API, in parts that are retried on failure. */
import { listDroppedFiles, listSelectedFiles } from "./files";
import { buildTar, type NamedFile } from "./tar";

const RETRY_DELAYS_MS = [500, 2000, 5000, 15000];
const NAMES_KEY = "readroom-uploaded-names";

class UploadRejectedError extends Error {}

export function enableUpload(form: HTMLFormElement): void {
  const findElement = <T extends HTMLElement>(selector: string) =>
    form.querySelector(selector) as T;
  const dropZone = findElement(".drop");
  const progressBar = findElement<HTMLProgressElement>("progress");
  const status = findElement("[role=status]");
  const alert = findElement("[role=alert]");
  const preventDefault = (event: Event) => event.preventDefault();

  async function startUpload(pending: NamedFile[] | Promise<NamedFile[]>): Promise<void> {
    if (!progressBar.hidden) return;
    [progressBar.hidden, alert.hidden, status.textContent] = [false, true, "Listing the files…"];
    addEventListener("beforeunload", preventDefault);
    try {
      const files = await pending;
      if (!files.length) throw new UploadRejectedError("There are no files in it.");
      const id = await uploadFiles(form, files, (sentBytes, totalBytes) => {
        [progressBar.value, progressBar.max] = [sentBytes, totalBytes];
        const megabytes = `${Math.round(sentBytes / 1e6)} of ${Math.ceil(totalBytes / 1e6)} MB`;
        status.textContent = `Uploading ${files.length.toLocaleString("en")} files: ${megabytes}`;
      });
      storeFileNames(files);
      removeEventListener("beforeunload", preventDefault);
      location.assign(`${form.dataset.next?.replace(/[0-]{36}/, id)}?uploaded`);
    } catch (error) {
      removeEventListener("beforeunload", preventDefault);
      [progressBar.hidden, alert.hidden, status.textContent] = [true, false, ""];
      alert.textContent =
        error instanceof UploadRejectedError
          ? error.message
          : "The upload broke off, or a file could not be read. Try again: nothing is doubled.";
    }
  }

  form.addEventListener("submit", preventDefault);
  for (const input of form.querySelectorAll<HTMLInputElement>("[type=file]")) {
    input.addEventListener("change", () => {
      if (input.files) startUpload(listSelectedFiles(input.files));
      input.value = "";
    });
  }
  // Accept drops on the whole page: the browser would navigate to a file dropped elsewhere.
  addEventListener("dragover", (event) => {
    event.preventDefault();
    dropZone.classList.add("over");
  });
  addEventListener("dragleave", () => dropZone.classList.remove("over"));
  addEventListener("drop", (event) => {
    dropZone.classList.remove("over");
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    startUpload(listDroppedFiles(event.dataTransfer));
  });
}

async function uploadFiles(
  form: HTMLFormElement,
  files: NamedFile[],
  reportProgress: (sentBytes: number, totalBytes: number) => void,
): Promise<string> {
  const nonEmptyFields = [...new FormData(form)].filter(([, value]) => value);
  const { csrfmiddlewaretoken, ...options } = Object.fromEntries(nonEmptyFields);

  async function callApi(path: string, body: object): Promise<Response> {
    const isBlob = body instanceof Blob;
    const response = await fetch(form.dataset.api + path, {
      method: isBlob ? "PUT" : "POST",
      body: isBlob ? body : JSON.stringify(body),
      headers: {
        "Content-Type": isBlob ? "application/octet-stream" : "application/json",
        "X-CSRFToken": String(csrfmiddlewaretoken),
      },
    });
    if (response.ok) return response;
    const isDiskFull = response.status === 507;
    if (response.status >= 500 && !isDiskFull) throw new Error(response.statusText);
    const errors = await response.json().catch(() => [`The server answered ${response.status}.`]);
    throw new UploadRejectedError(Object.values(errors).flat().join(" "));
  }

  if (!form.dataset.dataset) {
    const input = form.querySelector<HTMLInputElement>("#dataset-name");
    const name = input?.value.trim() || input?.placeholder;
    const datasetResponse = await callApi("datasets/", { project: form.dataset.project, name });
    form.dataset.dataset = (await datasetResponse.json()).id;
  }
  const archive = buildTar(files);
  const { dataset } = form.dataset;
  const importResponse = await callApi("imports/", {
    ...options,
    dataset,
    name: "upload.tar",
    size_bytes: archive.size,
  });
  const { id, part_bytes: partBytes } = await importResponse.json();
  for (let index = 0; index * partBytes < archive.size; index++) {
    reportProgress(index * partBytes, archive.size);
    const part = archive.slice(index * partBytes, (index + 1) * partBytes);
    await retryRequest(() => callApi(`imports/${id}/parts/${index}/`, part));
  }
  reportProgress(archive.size, archive.size);
  await callApi(`imports/${id}/start/`, {});
  return id;
}

async function retryRequest<T>(sendRequest: () => Promise<T>): Promise<T> {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await sendRequest();
    } catch (error) {
      if (error instanceof UploadRejectedError) throw error;
      await new Promise((resolve) => setTimeout(resolve, delayMs));
    }
  }
  return sendRequest();
}

/** Store paths by file size in this tab, for the import report. The server stores no paths. */
function storeFileNames(files: NamedFile[]): void {
  const names: Record<number, string> = {};
  for (const { path, file } of files.slice(0, 5000))
    names[file.size] = file.size in names ? "" : path;
  sessionStorage.setItem(NAMES_KEY, JSON.stringify(names));
}

export function showStoredFileNames(): void {
  const names = JSON.parse(sessionStorage.getItem(NAMES_KEY) ?? "{}");
  for (const cell of document.querySelectorAll<HTMLElement>("[data-file-size]")) {
    cell.textContent = names[Number(cell.dataset.fileSize)] || cell.textContent;
  }
}
