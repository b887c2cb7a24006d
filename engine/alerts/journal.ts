import { Mutex } from "../base/mutex.ts";
import { writeAtomically } from "../io/atomic.ts";
import type { Alert } from "../store/tables.ts";

export interface Entry {
  alert: Alert;
  /** Whether the table is behind. */
  unsaved: boolean;
}

/** A small file for what must outlive the process while the database may be out of reach. Losing it only repeats an alert. */
export class Journal {
  #written = "[]";
  readonly #writing = new Mutex();

  constructor(readonly path: string) {}

  read(): Entry[] {
    try {
      return (JSON.parse(this.#written = Deno.readTextFileSync(this.path)) as Entry[]).filter(({ alert }) => alert.id);
    } catch {
      return [];
    }
  }

  /** Writes only a change. On a full disk it fails in silence, and the next call tries again. */
  write(entries: Entry[]): Promise<void> {
    const text = JSON.stringify(entries);
    return this.#writing.run(async () => {
      if (text === this.#written) return;
      await (entries.length ? writeAtomically(this.path, text) : Deno.remove(this.path));
      this.#written = text;
    }).catch(() => {});
  }
}
