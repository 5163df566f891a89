/** Builds a tar archive as a Blob of file references, so no file is read before its upload. */

export interface NamedFile {
  path: string;
  file: File;
}

const BLOCK_BYTES = 512;
const encoder = new TextEncoder();

export function buildTar(files: NamedFile[]): Blob {
  const parts = files.flatMap(({ path, file }) => {
    // A pax header supports UTF-8 paths of any length and sizes over 8 GB.
    const pax = encoder.encode(
      formatPaxRecord("path", path) + formatPaxRecord("size", String(file.size)),
    );
    return [
      buildHeader("x", pax.length),
      pax,
      buildPadding(pax.length),
      buildHeader("0", 0),
      file,
      buildPadding(file.size),
    ];
  });
  return new Blob([...parts, new Uint8Array(2 * BLOCK_BYTES)]);
}

/** A record begins with its own length in bytes, digits included. */
function formatPaxRecord(key: string, value: string): string {
  const suffix = ` ${key}=${value}\n`;
  const byteCount = encoder.encode(suffix).length;
  return `${byteCount + String(byteCount + String(byteCount).length).length}${suffix}`;
}

function buildHeader(type: string, size: number): Uint8Array<ArrayBuffer> {
  const block = new Uint8Array(BLOCK_BYTES);
  const writeField = (offset: number, text: string) => block.set(encoder.encode(text), offset);
  writeField(0, "file");
  writeField(124, size.toString(8).padStart(11, "0"));
  writeField(148, `        ${type}`);
  writeField(257, "ustar\u000000");
  const checksum = block.reduce((sum, byte) => sum + byte, 0);
  writeField(148, `${checksum.toString(8).padStart(6, "0")}\0`);
  return block;
}

function buildPadding(size: number): Uint8Array<ArrayBuffer> {
  return new Uint8Array((BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES);
}
