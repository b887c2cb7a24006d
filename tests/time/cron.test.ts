import { deepStrictEqual as equal, ok, throws } from "node:assert";
import * as fc from "fast-check";
import { iso } from "../../engine/time/clock.ts";
import { Cron } from "../../engine/time/cron.ts";
import { Zone } from "../../engine/time/zone.ts";
import cases from "../cases/timetable.json" with { type: "json" };

const UTC = new Zone("UTC");

Deno.test("every timetable case gives its fires, and one that never fires is refused", () => {
  for (const { name, cron: text, timezone, after, fires } of cases) {
    const make = () => new Cron(text, new Zone(timezone));
    if (!fires.length) throws(make, /never fires/, name);
    let at = Date.parse(after);
    equal(fires.map(() => iso(at = make().next(at))), fires, name);
  }
});

Deno.test("the latest fire is the one that the next fire follows", () => {
  const firing = fc.constantFrom(...cases.filter(({ fires }) => fires.length));
  fc.assert(
    fc.property(firing, fc.integer({ min: 0, max: 3 * 86_400_000 }), ({ cron: text, timezone, after }, later) => {
      const cron = new Cron(text, new Zone(timezone));
      const now = Date.parse(after) + later;
      const fire = cron.latest(now);
      ok(fire <= now && cron.next(fire) > now && cron.next(fire - 1) === fire);
    }),
    { seed: 1, numRuns: 300 },
  );
});

Deno.test("a bad cron names the field and the value", () => {
  const wrong = {
    "61 * * * *": /minute field has "61"/,
    "0 24 * * *": /hour field has "24"/,
    "0 0 L * *": /day of month field has "L"/,
    "0 0 1 1,foo *": /month field has "foo"/,
    "0 0 * * 5#2": /day of week field has "5#2"/,
    "*/0 * * * *": /minute field has "\*\/0"/,
    "0 9-5 * * *": /hour field has "9-5"/,
    "0 0 0 * * *": /five fields/,
    "@reboot": /five fields/,
  };
  for (const [text, message] of Object.entries(wrong)) throws(() => new Cron(text, UTC), message);
  throws(() => new Zone("Mars/Olympus"), /not a time zone/);
});

Deno.test("a schedule that fires evenly implies its interval", () => {
  const units = {
    "* * * * *": "1m",
    "5-59/15 * * * *": "15m",
    "@hourly": "hour",
    "30 2 * * *": "day",
    "0 6 * * 0-6": "day",
    "0 6 * * mon": "week",
    "0 0 2 * *": "month",
    "*/25 * * * *": undefined,
    "0 */6 * * *": undefined,
    "0 10 * * 1-5": undefined,
    "0 0 31 * *": undefined,
    "@yearly": undefined,
  };
  for (const [text, unit] of Object.entries(units)) equal(new Cron(text, UTC).unit, unit, text);
});
