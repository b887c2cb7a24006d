import { join } from "node:path";
import { ifExists } from "../../base/errors.ts";

/** A cell's temporary files. Its folder has a fixed name, so the attempt after a crash clears what that left. */
export class Scratch {
  #files = 0;

  constructor(readonly folder: string) {}

  /** Streams data to a new file and gives its path. */
  async save(data: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<string> {
    if (!this.#files) {
      this.#clear();
      Deno.mkdirSync(this.folder, { recursive: true });
    }
    const path = join(this.folder, String(++this.#files));
    await Deno.writeFile(path, ReadableStream.from(data), { mode: 0o600 });
    return path;
  }

  #clear(): void {
    ifExists(() => Deno.removeSync(this.folder, { recursive: true }));
  }

  [Symbol.dispose](): void {
    if (this.#files) this.#clear();
  }
}
