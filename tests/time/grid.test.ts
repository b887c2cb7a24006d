import { deepStrictEqual as equal, ok, throws } from "node:assert";
import * as fc from "fast-check";
import { HOUR_MS, iso } from "../../engine/time/clock.ts";
import { parseSpan } from "../../engine/time/dates.ts";
import { Grid } from "../../engine/time/grid.ts";
import { SpanSet } from "../../engine/time/span-set.ts";
import { Zone } from "../../engine/time/zone.ts";

const grid = (unit, zone) => new Grid(unit, new Zone(zone));
const AWKWARD = [
  "Australia/Lord_Howe",
  "Pacific/Apia",
  "America/St_Johns",
  "America/Havana",
  "America/Sao_Paulo",
  "Antarctica/Troll",
  "Asia/Kathmandu",
];

Deno.test("intervals tile time with no gap or overlap in any zone, and nest in their days", () => {
  const zones = fc.oneof(fc.constantFrom(...AWKWARD), fc.constantFrom(...Intl.supportedValuesOf("timeZone")));
  const units = fc.constantFrom("month", "week", "day", "hour", "20m", "15m");
  fc.assert(
    fc.property(zones, units, fc.integer({ min: 1986, max: 2035 }), (zone, unit, year) => {
      const [intervals, days] = [grid(unit, zone), grid("day", zone)];
      const change = Math.min(intervals.zone.nextChange(Date.UTC(year, 0)), Date.UTC(2036, 0));
      let interval = intervals.at(change - 4 * intervals.nominalMs);
      const labels = new Set();
      for (let n = 0; n < 12; n++) {
        const { start, end, label } = interval;
        ok(start < end && !labels.has(label));
        labels.add(label);
        for (const instant of [start, Math.floor((start + end) / 2), end - 1]) equal(intervals.at(instant), interval);
        equal(parseSpan(label, intervals, 0), { start, end });
        if (intervals.subDaily) ok(end <= days.at(start).end);
        interval = intervals.at(end);
        equal(interval.start, end);
      }
    }),
    { seed: 2, numRuns: 1500 },
  );
});

Deno.test("a day in New York has 23 hours in spring and 25 in autumn", () => {
  const hours = (date) => {
    const { start, end } = parseSpan(date, grid("day", "America/New_York"), 0);
    return (end - start) / HOUR_MS;
  };
  equal([hours("2026-03-08"), hours("2026-06-01"), hours("2026-11-01")], [23, 24, 25]);
});

Deno.test("a bare date covers the intervals that start on it, or else the one that contains it", () => {
  const labels = (date, unit) => {
    const intervals = grid(unit, "Europe/London");
    return [...intervals.within(parseSpan(date, intervals, Date.parse("2026-10-17T00:30:00Z")))].map(({ label }) =>
      label
    );
  };
  equal(labels("2026-10-25", "hour").slice(0, 4), [
    "2026-10-25T00:00",
    "2026-10-25T01:00+01:00",
    "2026-10-25T01:00+00:00",
    "2026-10-25T02:00",
  ]);
  equal(labels("2026-10-25", "15m").length, 100);
  equal(labels("2026-10-16", "week"), ["2026-10-12"]);
  equal(labels("2026-10-16", "month"), ["2026-10-01"]);
  equal(labels("yesterday", "day"), ["2026-10-16"]);
  equal(labels("2026-10-16T13:20", "hour"), ["2026-10-16T13:00"]);
  for (const date of ["2026-02-30", "16/10/2026", "2026-10-16T25:00", ""]) {
    throws(() => labels(date, "day"), /is not a date/);
  }
  equal(iso(parseSpan("2026-10-16", grid("day", "Asia/Kolkata"), 0).start), "2026-10-15T18:30:00Z");
});

Deno.test("a span set holds exactly the instants that were added and not deleted", () => {
  const edit = fc.tuple(fc.boolean(), fc.nat(30), fc.integer({ min: 1, max: 8 }));
  fc.assert(
    fc.property(fc.array(edit), (edits) => {
      const [spans, model] = [new SpanSet(), new Set()];
      for (const [adding, start, length] of edits) {
        spans[adding ? "add" : "delete"]({ start, end: start + length });
        for (let at = start; at < start + length; at++) model[adding ? "add" : "delete"](at);
      }
      for (let at = 0; at < 40; at++) equal(!!spans.first({ start: at, end: at + 1 }), model.has(at));
      ok([...spans].every((span, i, all) => !i || all[i - 1].end < span.start));
    }),
    { seed: 3 },
  );
});
