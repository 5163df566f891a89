/** Web worker that downloads and decodes the format of `studies/design/media/packing.py`. */

import type { Vec3 } from "./layouts";

export interface UnpackRequest {
  url: string;
  size_xyz: Vec3;
  bits: 8 | 16;
}

export type UnpackResult = { samples: ArrayBuffer } | { error: string };

function restorePlane(bytes: Uint8Array, plane: Uint8Array | Uint16Array): void {
  const sampleCount = plane.length;
  const is16Bit = bytes.length > sampleCount;
  let sample = 0;
  for (let index = 0; index < sampleCount; index++) {
    const zigzag = is16Bit ? bytes[index] | (bytes[sampleCount + index] << 8) : bytes[index];
    sample = (sample + ((zigzag >>> 1) ^ -(zigzag & 1))) & 0xffff;
    plane[index] = sample;
  }
}

async function downloadAndUnpack({ url, size_xyz: [width, height, depth], bits }: UnpackRequest) {
  const response = await fetch(url, { cache: "no-store" });
  if (!response.ok || !response.body) throw new Error(`The server answered ${response.status}.`);
  const sampleCount = width * height;
  const samples =
    bits === 16 ? new Uint16Array(sampleCount * depth) : new Uint8Array(sampleCount * depth);
  const bytes = new Uint8Array(sampleCount * samples.BYTES_PER_ELEMENT);
  const reader = response.body.pipeThrough(new DecompressionStream("deflate-raw")).getReader();
  let planeCount = 0;
  let bufferedBytes = 0;
  // Read the padding too: stopping early would reveal an arm's size in the network panel.
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    let remaining = chunk.value;
    while (remaining.length && planeCount < depth) {
      const consumed = remaining.subarray(0, bytes.length - bufferedBytes);
      bytes.set(consumed, bufferedBytes);
      bufferedBytes += consumed.length;
      remaining = remaining.subarray(consumed.length);
      if (bufferedBytes === bytes.length) {
        restorePlane(bytes, samples.subarray(planeCount * sampleCount, ++planeCount * sampleCount));
        bufferedBytes = 0;
      }
    }
  }
  if (planeCount < depth) throw new Error("The image data is truncated.");
  return samples.buffer;
}

self.addEventListener("message", ({ data, ports: [replyPort] }: MessageEvent<UnpackRequest>) => {
  downloadAndUnpack(data).then(
    (samples) => replyPort.postMessage({ samples } satisfies UnpackResult, [samples]),
    (error) => replyPort.postMessage({ error: String(error) } satisfies UnpackResult),
  );
});
