import { basename, dirname, join } from "node:path";
import { ifExists } from "../base/errors.ts";

/** Leaves room for the rest of a temporary name within the 255 bytes that a name may have. */
const NAME_LENGTH = 60;

const temporariesInUse = new Set<string>();

/** Makes a file's content, or a folder's list of names, survive a power cut. */
export async function sync(path: string): Promise<void> {
  using file = await Deno.open(path);
  await file.sync().catch((error) => {
    // Some network file systems cannot sync a folder.
    if (error.code !== "EINVAL") throw error;
  });
}

/** Creates a folder and those above it, so that they survive a power cut. */
export async function makeFolder(path: string): Promise<void> {
  if (ifExists(() => Deno.statSync(path))?.isDirectory) return;
  await makeFolder(dirname(path));
  await Deno.mkdir(path, { recursive: true });
  await sync(dirname(path));
}

/**
 * Lends a hidden path beside `path`, and removes whatever is left there. It is the same path each time, so the attempt
 * that follows a kill clears away what the kill left.
 */
export async function withTemporary<T>(path: string, use: (temporary: string) => Promise<T>): Promise<T> {
  await makeFolder(dirname(path));
  const stem = join(dirname(path), `.${[...basename(path)].slice(-NAME_LENGTH).join("")}`);
  let temporary = `${stem}.tmp`;
  for (let n = 2; temporariesInUse.has(temporary); n++) temporary = `${stem}.${n}.tmp`;
  const clear = () => ifExists(() => Deno.removeSync(temporary));
  clear();
  temporariesInUse.add(temporary);
  try {
    return await use(temporary);
  } finally {
    temporariesInUse.delete(temporary);
    clear();
  }
}

/** Replaces a file with what `write` leaves at the path it is given. A reader sees the old file or the whole new one. */
export function replaceFile<T>(path: string, write: (temporary: string) => Promise<T>): Promise<T> {
  return withTemporary(path, async (temporary) => {
    const result = await write(temporary);
    await sync(temporary);
    await Deno.rename(temporary, path);
    await sync(dirname(path));
    return result;
  });
}

export function writeAtomically(path: string, data: string | Uint8Array, options?: { mode?: number }): Promise<void> {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  return replaceFile(path, (temporary) => Deno.writeFile(temporary, bytes, options));
}
