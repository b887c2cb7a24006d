import { join } from "node:path";
import { ifExists } from "../../base/errors.ts";
import { temporaryPath } from "../../io/temporary.ts";

/** An attempt's temporary files, removed by `using`. Most attempts have none, and never touch the disk for it. */
export class Scratch {
  #folder?: string;
  #files = 0;

  constructor(readonly dir: string) {}

  /** Streams data to a new file and gives its path. */
  async save(data: AsyncIterable<Uint8Array>): Promise<string> {
    if (!this.#folder) Deno.mkdirSync(this.#folder = temporaryPath(this.dir, "load"), { recursive: true, mode: 0o700 });
    const path = join(this.#folder, String(++this.#files));
    await Deno.writeFile(path, ReadableStream.from(data));
    return path;
  }

  [Symbol.dispose](): void {
    if (this.#folder) ifExists(() => Deno.removeSync(this.#folder!, { recursive: true }));
  }
}
