import { UserError } from "../base/errors.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./clock.ts";
import type { Zone } from "./zone.ts";

/** A stretch of time, `[start, end)`, in milliseconds since 1970. */
export interface Span {
  start: number;
  end: number;
}

export interface Interval extends Span {
  /** The local date on which it starts. */
  ds: string;
  /** What a user types after `--date` to name it. */
  label: string;
}

const NOMINAL_MS: Record<string, number> = { hour: HOUR_MS, day: DAY_MS, week: 7 * DAY_MS, month: 30 * DAY_MS };
const CACHED_INTERVALS = 512;

/** The intervals of one pipeline. They tile time with no gap or overlap. */
export class Grid {
  /** `month`, `week`, `day`, `hour` or minutes such as `15m`. */
  readonly unit: string;
  /** The usual length of an interval. */
  readonly nominalMs: number;
  readonly subDaily: boolean;
  #cache = new Map<number, Interval>();

  constructor(unit: string, readonly zone: Zone) {
    this.unit = unit === "60m" ? "hour" : unit;
    const minutes = Number(/^([1-9]\d*)m$/.exec(unit)?.[1]);
    this.nominalMs = Object.hasOwn(NOMINAL_MS, this.unit) ? NOMINAL_MS[this.unit]! : minutes * MINUTE_MS;
    if (!Object.hasOwn(NOMINAL_MS, this.unit) && 60 % minutes !== 0) {
      throw new UserError(
        `"${unit}" is not an interval. Use month, week, day, hour, or minutes that divide an hour (15m).`,
      );
    }
    this.subDaily = this.nominalMs < DAY_MS;
  }

  /** The interval that contains an instant. */
  at(instant: number): Interval {
    let interval = this.#cache.get(instant);
    if (interval) return interval;
    const { start, end } = this.subDaily ? this.#byClock(instant) : this.#byCalendar(instant);
    const ds = new Date(this.zone.wall(start)).toISOString().slice(0, 10);
    interval = { start, end, ds, label: this.subDaily ? this.zone.format(start) : ds };
    if (this.#cache.size >= CACHED_INTERVALS) this.#cache.clear();
    this.#cache.set(instant, interval);
    return interval;
  }

  /** A change of offset is a boundary too, so half-hour shifts leave no gap and hours still nest in days. */
  #byClock(instant: number): Span {
    const step = this.nominalMs;
    const offset = this.zone.offset(instant);
    const floor = Math.floor((instant + offset) / step) * step - offset;
    const change = this.zone.nextChange(floor);
    if (change <= instant) return { start: change, end: floor + step };
    return { start: floor, end: Math.min(floor + step, change) };
  }

  #byCalendar(instant: number): Span {
    const day = new Date(Math.floor(this.zone.wall(instant) / DAY_MS) * DAY_MS);
    const boundary = (n: number) => {
      if (this.unit === "month") return this.zone.instant(Date.UTC(day.getUTCFullYear(), day.getUTCMonth() + n));
      const sinceMonday = this.unit === "week" ? (day.getUTCDay() + 6) % 7 : 0;
      return this.zone.instant(day.getTime() - sinceMonday * DAY_MS + n * this.nominalMs);
    };
    const end = boundary(1);
    // Where clocks go back across midnight, the old date is shown again after the new one has begun.
    return end <= instant ? { start: end, end: boundary(2) } : { start: boundary(0), end };
  }

  /** The interval `n` before the given one. */
  before(interval: Interval, n = 1): Interval {
    for (; n > 0; n--) interval = this.at(interval.start - 1);
    return interval;
  }

  /** The intervals that overlap a span, oldest first. */
  *within({ start, end }: Span): Generator<Interval> {
    for (let at = start; at < end;) {
      const interval = this.at(at);
      yield interval;
      at = interval.end;
    }
  }

  /** The smallest run of whole intervals that contains a span. */
  cover({ start, end }: Span): Span {
    return { start: this.at(start).start, end: this.at(end - 1).end };
  }

  /** About how many intervals a span holds, without walking them. */
  estimate({ start, end }: Span): number {
    return Math.round((end - start) / (this.unit === "month" ? 30.4375 * DAY_MS : this.nominalMs));
  }

  /** Whether each of this grid's intervals lies inside one of the other's. */
  nestsIn(other: Grid): boolean {
    if (this.zone.name === other.zone.name) {
      if (this.unit === other.unit) return true;
      return this.nominalMs <= DAY_MS && other.nominalMs % this.nominalMs === 0;
    }
    if (!this.subDaily || other.nominalMs % this.nominalMs !== 0) return false;
    const winterAndSummer = [Date.UTC(2026, 0), Date.UTC(2026, 6)];
    return winterAndSummer.every((at) => (this.zone.offset(at) - other.zone.offset(at)) % this.nominalMs === 0);
  }
}

export function overlaps(a: Span, b: Span): boolean {
  return a.start < b.end && b.start < a.end;
}

export const ALL_TIME: Span = { start: -Infinity, end: Infinity };

export function hull(a: Span | undefined, b: Span): Span {
  return { start: Math.min(a?.start ?? Infinity, b.start), end: Math.max(a?.end ?? -Infinity, b.end) };
}
