import { UserError } from "../base/errors.ts";

/** An IANA time zone. Instants are milliseconds since 1970; a wall time is the same count read off a local clock. */
export class Zone {
  readonly name: string;

  constructor(name: string) {
    try {
      this.name = name === "UTC" ? name : new Temporal.ZonedDateTime(0n, name).timeZoneId;
      if (/^[+-]/.test(this.name)) throw new RangeError("DuckDB takes names, not offsets");
    } catch {
      throw new UserError(`"${name}" is not a time zone. Use an IANA name such as UTC, Europe/London or Asia/Kolkata.`);
    }
  }

  #at(instant: number): Temporal.ZonedDateTime {
    return new Temporal.ZonedDateTime(BigInt(Math.floor(instant)) * 1_000_000n, this.name);
  }

  offset(instant: number): number {
    return this.name === "UTC" ? 0 : this.#at(instant).offsetNanoseconds / 1e6;
  }

  wall(instant: number): number {
    return instant + this.offset(instant);
  }

  /** The first change of offset after an instant. */
  nextChange(instant: number): number {
    if (this.name === "UTC") return Infinity;
    return this.#at(instant).getTimeZoneTransition("next")?.epochMilliseconds ?? Infinity;
  }

  /** When a wall time is first shown or, if the clocks skip it, when they do so. */
  instant(wall: number): number {
    if (this.name === "UTC") return wall;
    const earlier = Temporal.Instant.fromEpochMilliseconds(wall).toZonedDateTimeISO("UTC").toPlainDateTime()
      .toZonedDateTime(this.name, { disambiguation: "earlier" }).epochMilliseconds;
    return this.wall(earlier) === wall ? earlier : this.nextChange(earlier);
  }

  /** Whether the clocks still change here. The year is fixed so that a project's validity never depends on today. */
  get hasDaylightSaving(): boolean {
    return this.nextChange(Date.UTC(2026, 0)) !== Infinity;
  }

  /** Local time to the minute, with the offset only where the clocks show that time twice. */
  format(instant: number): string {
    const wall = this.wall(instant);
    const text = new Date(wall).toISOString().slice(0, 16);
    const change = this.nextChange(instant);
    const repeats = this.instant(wall) !== instant || (change !== Infinity && this.wall(change) <= wall);
    return repeats ? text + this.#at(instant).offset : text;
  }
}
