import type { Log } from "../base/log.ts";
import type { EndedRun } from "../plan/agenda.ts";
import type { Project, Task } from "../project/model.ts";
import type { Session } from "../store/session.ts";
import type { Store } from "../store/store.ts";
import type { Attempt, Request } from "../store/tables.ts";
import type { Clock } from "../time/clock.ts";
import type { Interval } from "../time/grid.ts";

/** An attempt that has ended. If its row has `not_before`, another will follow. */
export interface Ended {
  task: Task;
  interval: Interval;
  row: Attempt;
  /** Failed checks that only warn. */
  warnings: string[];
  /** The requests that wanted it. */
  requests: Request[];
}

export interface AlertHost {
  readonly project: Project;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
}

/** Turns events into alerts. Methods that take a session run inside the transaction that stores the event. */
export class Alerts {
  readonly #system = new Map<string, string>();

  constructor(readonly host: AlertHost) {}

  /** The rows are already in the ledger. The transaction may yet be rolled back. */
  attemptsEnded(_db: Session, _ended: Ended[]): Promise<void> {
    return Promise.resolve();
  }

  runsEnded(_db: Session, _runs: EndedRun[]): Promise<void> {
    return Promise.resolve();
  }

  requestsClosed(_db: Session, _requests: Request[]): Promise<void> {
    return Promise.resolve();
  }

  /** Reports a problem with the machine or the project, or with no message that it is over. It needs no database. */
  system(key: string, message: string | undefined): void {
    if (message && !this.#system.has(key)) this.host.log("warn", message);
    if (message) this.#system.set(key, message);
    else this.#system.delete(key);
  }

  /** Delivers what is waiting, within a few seconds, before the process exits. */
  flush(): Promise<void> {
    return Promise.resolve();
  }
}
