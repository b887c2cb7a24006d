import type { Task } from "../project/model.ts";
import type { Settings } from "../project/settings.ts";

/** A task that is running or would like to. */
export interface Claim {
  task: Task;
  /** Whether it last ran out of memory or space, for which a neighbour may have been to blame. */
  starved?: boolean;
}

/** Workers, pools and table locks: what a set of running tasks leaves for one more. */
export class Capacity {
  readonly #claims: Claim[] = [];

  constructor(readonly settings: Settings, claims: Iterable<Claim>) {
    for (const claim of claims) this.take(claim);
  }

  take(claim: Claim): void {
    if (!("sense" in claim.task.job)) this.#claims.push(claim);
  }

  /** What a task must wait for, in words, or undefined if it may start. */
  lack({ task, starved }: Claim): string | undefined {
    if ("sense" in task.job) return undefined;
    const { workers, pools } = this.settings;
    const { pool } = task.policy;
    // DuckDB lets two transactions replace the same new partition, and keeps the rows of both.
    const writer = this.#claims.find((other) => other.task.locks.some((table) => task.locks.includes(table)));
    if (writer) return `the table that ${writer.task.id} is writing`;
    const rival = task.locks.length &&
      this.#claims.find((other) => other.task.locks.length && (starved || other.starved));
    if (rival) return `the memory and space that ${rival.task.id} is using`;
    if (pool && this.#claims.filter((other) => other.task.policy.pool === pool).length >= (pools[pool] ?? 1)) {
      return `a place in the pool ${pool}`;
    }
    return this.#claims.length >= workers ? `a worker (all ${workers} are busy)` : undefined;
  }
}
