/** Lists dropped or selected files, with paths relative to the selected directory's parent. */
import type { NamedFile } from "./tar";

export function listSelectedFiles(files: FileList): NamedFile[] {
  return [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

export async function listDroppedFiles(transfer: DataTransfer): Promise<NamedFile[]> {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.length) return listSelectedFiles(transfer.files);
  return (await Promise.all(entries.map(walkEntry))).flat();
}

async function walkEntry(entry: FileSystemEntry): Promise<NamedFile[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) =>
      (entry as FileSystemFileEntry).file(resolve, reject),
    );
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const fileLists: NamedFile[][] = [];
  // Chromium returns at most 100 directory entries for each `readEntries` call.
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (!batch.length) return fileLists.flat();
    fileLists.push(...(await Promise.all(batch.map(walkEntry))));
  }
}
