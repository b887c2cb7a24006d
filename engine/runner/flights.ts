import type { Ended } from "../alerts/alerts.ts";
import { Mutex } from "../base/mutex.ts";
import type { Start } from "../plan/agenda.ts";
import type { Task } from "../project/model.ts";
import type { Attempt } from "../store/tables.ts";
import { Flight, type FlightHost } from "./flight.ts";

/** Workers, pools and table locks: what a set of running tasks leaves for one more. */
export class Capacity {
  readonly #tasks: Task[] = [];

  constructor(readonly host: FlightHost, tasks: Iterable<Task>) {
    for (const task of tasks) this.take(task);
  }

  take(task: Task): void {
    if (!("sense" in task.job)) this.#tasks.push(task);
  }

  /** What a task must wait for, in words, or undefined if it may start. */
  lack(task: Task): string | undefined {
    if ("sense" in task.job) return undefined;
    const { workers, pools } = this.host.project.settings;
    const { pool } = task.policy;
    // DuckDB lets two transactions replace the same new partition, and keeps the rows of both.
    const writer = this.#tasks.find((other) => other.locks.some((table) => task.locks.includes(table)));
    if (writer) return `the table that ${writer.id} is writing`;
    if (pool && this.#tasks.filter((other) => other.policy.pool === pool).length >= (pools[pool] ?? 1)) {
      return `a place in the pool ${pool}`;
    }
    return this.#tasks.length >= workers ? `a worker (all ${workers} are busy)` : undefined;
  }
}

/** The attempts in progress. One that has ended keeps its worker and its locks until the scheduler has seen it. */
export class Flights {
  readonly #flying = new Map<number, { flight: Flight; done: Promise<void> }>();
  #landed: { id: number; ended?: Ended }[] = [];
  /** Orders the transactions that raise alerts, so that each sees the failures before it. */
  readonly recording = new Mutex();

  constructor(readonly host: FlightHost, readonly onLanded: () => void) {}

  get all(): Flight[] {
    return [...this.#flying.values()].map(({ flight }) => flight);
  }

  has(id: number): boolean {
    return this.#flying.has(id);
  }

  capacity(): Capacity {
    return new Capacity(this.host, this.all.map((flight) => flight.start.task));
  }

  /** Starts an attempt whose `running` row is committed. */
  launch(start: Start, row: Attempt): void {
    const flight = new Flight(start, row, this.host, this.recording);
    const done = flight.fly().then((ended) => {
      this.#landed.push({ id: row.id, ended });
      this.onLanded();
    });
    this.#flying.set(row.id, { flight, done });
  }

  /** The outcomes since the last call. */
  collect(): Ended[] {
    const landed = this.#landed.splice(0);
    for (const { id } of landed) this.#flying.delete(id);
    return landed.flatMap(({ ended }) => ended ?? []);
  }

  /** Resolves once these attempts have ended. */
  async landing(flights: Flight[] = this.all): Promise<void> {
    await Promise.all(flights.map(({ row }) => this.#flying.get(row.id)?.done));
  }
}
