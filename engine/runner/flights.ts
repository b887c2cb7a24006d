import type { Ended } from "../alerts/alerts.ts";
import { Mutex } from "../base/mutex.ts";
import type { Start } from "../plan/agenda.ts";
import type { Attempt } from "../store/tables.ts";
import { Capacity } from "./capacity.ts";
import { Flight, type FlightHost } from "./flight.ts";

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
    return new Capacity(this.host.project.settings, this.all.map((flight) => flight.start));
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
