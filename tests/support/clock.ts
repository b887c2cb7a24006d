import { Clock } from "../../engine/time/clock.ts";

/** A clock that moves only when told to. */
export class ManualClock extends Clock {
  /** How many callers are inside `sleep`. */
  sleepers = 0;
  #wall: number;
  #elapsed = 0;
  #timers = new Set<{ at: number; callback: () => void }>();

  constructor(now: string | number) {
    super();
    this.#wall = new Date(now).getTime();
  }

  now() {
    return this.#wall;
  }

  elapsed() {
    return this.#elapsed;
  }

  after(ms: number, callback: () => void) {
    const timer = { at: this.#elapsed + Math.max(0, ms), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  override sleep(ms: number, signal?: AbortSignal) {
    this.sleepers++;
    return super.sleep(ms, signal).finally(() => this.sleepers--);
  }

  /** Steps the wall clock, as NTP or a reboot does. No elapsed time passes. */
  jumpTo(now: string | number) {
    this.#wall = new Date(now).getTime();
  }

  /** The time until the next timer. */
  get nextMs() {
    return Math.min(...[...this.#timers].map(({ at }) => at)) - this.#elapsed;
  }

  /** Moves both times on at once, and fires the timers that are then due. */
  advance(ms: number) {
    this.#elapsed += ms;
    this.#wall += Math.round(ms);
    for (const timer of [...this.#timers].sort((a, b) => a.at - b.at)) {
      if (timer.at <= this.#elapsed && this.#timers.delete(timer)) timer.callback();
    }
  }
}
