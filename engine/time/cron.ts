import { Cron as Croner } from "croner";
import { UserError } from "../base/errors.ts";
import { DAY_MS, MINUTE_MS } from "./clock.ts";
import type { Zone } from "./zone.ts";

const NICKNAMES = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

interface Field {
  name: string;
  min: number;
  max: number;
  names?: string[];
}

const FIELDS: Field[] = [
  { name: "minute", min: 0, max: 59 },
  { name: "hour", min: 0, max: 23 },
  { name: "day of month", min: 1, max: 31 },
  { name: "month", min: 1, max: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "day of week", min: 0, max: 7, names: "sun mon tue wed thu fri sat".split(" ") },
];
const LONGEST_MONTHS = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** Spells a field out as numbers. croner accepts far more than cron does, and its errors name no field. */
function expand(text: string, field: Field): number[] {
  const values = new Set<number>();
  const weekday = field.max === 7;
  const read = (word: string) => {
    const named = field.names?.indexOf(word) ?? -1;
    return named >= 0 ? named + field.min : /^\d+$/.test(word) ? Number(word) : NaN;
  };
  for (const part of text.split(",")) {
    const [, star, first = "", last, step] = /^(?:(\*)|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(part.toLowerCase()) ?? [];
    const low = star ? field.min : read(first);
    let high = star || (step && !last) ? field.max : read(last ?? first);
    if (weekday && high === 0 && low > 0) high = 7;
    const stride = Number(step ?? 1);
    if (!(field.min <= low && low <= high && high <= field.max && stride >= 1 && stride <= field.max + 1)) {
      const names = field.names ? ` or ${field.names[0]}-${field.names.at(-1)}` : "";
      throw new UserError(
        `the ${field.name} field has "${part}". Use ${field.min}-${field.max}${names}, *, a rising range, a list or a /step.`,
      );
    }
    for (let value = low; value <= high; value += stride) values.add(weekday ? value % 7 : value);
  }
  return [...values].sort((a, b) => a - b);
}

/** A five-field cron schedule in a time zone. croner matches wall times; the zone turns them into instants. */
export class Cron {
  /** The five fields, with a nickname spelt out. */
  readonly expression: string;
  /** The interval at which it fires, if it does so evenly. */
  readonly unit: string | undefined;
  readonly #matchers: Croner[];
  /** Whether it names times of day, each of which fires once however the clocks change. */
  readonly #fixedTime: boolean;

  constructor(readonly text: string, readonly zone: Zone) {
    this.expression = NICKNAMES.get(text.trim().toLowerCase()) ?? text.trim();
    const fields = this.expression.split(/\s+/) as [string, string, string, string, string];
    if (fields.length !== FIELDS.length) {
      throw new UserError(
        `"${text}" is not a schedule. Write five fields (minute, hour, day of month, month, day of week), ` +
          `such as "30 2 * * *", or one of ${[...NICKNAMES.keys()].join(", ")}.`,
      );
    }
    const [minutes, hours, days, months, weekdays] = fields.map((field, i) => expand(field, FIELDS[i]!)) as [
      number[],
      number[],
      number[],
      number[],
      number[],
    ];
    const byWeekday = fields[4] !== "*";
    const byDay = fields[2] !== "*" || !byWeekday;
    // One matcher for each day field, since either may match and the days of the month may never come.
    const patterns = byWeekday ? [`* ${months} ${weekdays}`] : [];
    if (byDay && months.some((month) => days[0]! <= LONGEST_MONTHS[month - 1]!)) patterns.push(`${days} ${months} *`);
    if (!patterns.length) throw new UserError(`"${text}" never fires: month ${fields[3]} has no day ${fields[2]}.`);
    this.#matchers = patterns.map((dates) => new Croner(`${minutes} ${hours} ${dates}`, { utcOffset: 0 }));
    this.#fixedTime = !fields[0].startsWith("*") && !fields[1].startsWith("*");

    const daily = (byDay && days.length === 31) || (byWeekday && weekdays.length === 7);
    const step = 60 / minutes.length;
    if (months.length < 12) this.unit = undefined;
    else if (daily && hours.length === 24 && minutes.every((minute, i) => minute === minutes[0]! + i * step)) {
      this.unit = step === 60 ? "hour" : `${step}m`;
    } else if (minutes.length === 1 && hours.length === 1) {
      if (daily) this.unit = "day";
      else if (!byDay && weekdays.length === 1) this.unit = "week";
      else if (!byWeekday && days.length === 1 && days[0]! <= 28) this.unit = "month";
    }
  }

  #nextWall(after: number): number {
    return Math.min(...this.#matchers.map((matcher) => matcher.nextRun(new Date(after))?.getTime() ?? Infinity));
  }

  /** The first fire strictly after an instant. */
  next(after: number): number {
    const { zone } = this;
    if (this.#fixedTime) {
      for (let wall = zone.wall(after);;) {
        wall = this.#nextWall(wall);
        const instant = wall === Infinity ? wall : zone.instant(wall);
        if (instant > after) return instant;
      }
    }
    // Elapsed time: search one stretch of constant offset after another.
    for (let from = after + 1;;) {
      const offset = zone.offset(from);
      const instant = this.#nextWall(from + offset - 1) - offset;
      const change = zone.nextChange(from);
      if (instant < change || instant === Infinity) return instant;
      from = change;
    }
  }

  /** The last fire at or before an instant. It is found with `next`, so the rules for clock changes exist once. */
  latest(at: number): number {
    let back = MINUTE_MS;
    // 29 February can be eight years away.
    while (this.next(at - back) > at && back < 9 * 366 * DAY_MS) back *= 8;
    let fire = this.next(at - back);
    for (let high = at; this.next(fire) <= at;) {
      const middle = Math.floor((fire + high) / 2);
      const found = this.next(middle);
      if (found <= at) fire = found;
      else high = middle;
    }
    return fire;
  }
}
