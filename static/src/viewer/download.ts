import type { UnpackRequest, UnpackResult } from "./unpack.worker";

let worker: Worker | null = null;

function startWorker(): Worker {
  const newWorker = new Worker(new URL("./unpack.worker.ts", import.meta.url), { type: "module" });
  newWorker.addEventListener("error", () => {
    worker = null;
  });
  return newWorker;
}

/** Download a packed volume or still and return its samples, unpacked in a web worker. */
export function downloadSamples(request: UnpackRequest): Promise<ArrayBuffer> {
  worker ??= startWorker();
  const activeWorker = worker;
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve, reject) => {
    const rejectLoad = () => reject(new Error("The viewer could not be loaded."));
    activeWorker.addEventListener("error", rejectLoad);
    port1.onmessage = ({ data }: MessageEvent<UnpackResult>) => {
      activeWorker.removeEventListener("error", rejectLoad);
      port1.close();
      if ("samples" in data) resolve(data.samples);
      else reject(new Error(data.error));
    };
    activeWorker.postMessage({ ...request, url: new URL(request.url, location.href).href }, [
      port2,
    ]);
  });
}

/** Download `url`, resuming with a Range request while each attempt receives more bytes. */
export async function downloadFile(url: string, type: string): Promise<Blob> {
  const chunks: BlobPart[] = [];
  for (let receivedBytes = 0; ; ) {
    const startByte = receivedBytes;
    const headers: HeadersInit = startByte ? { Range: `bytes=${startByte}-` } : {};
    const { status, body } = await fetch(url, { cache: "no-store", headers });
    if (status !== (startByte ? 206 : 200) || !body)
      throw new Error(`The server answered ${status}.`);
    const reader = body.getReader();
    try {
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        chunks.push(chunk.value);
        receivedBytes += chunk.value.length;
      }
      return new Blob(chunks, { type });
    } catch (error) {
      if (receivedBytes === startByte) throw error;
    }
  }
}
