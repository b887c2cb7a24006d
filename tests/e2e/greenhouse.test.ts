import { deepStrictEqual as equal, match } from "node:assert";
import { filesBetween, type Reading } from "../../examples/greenhouse/logger.ts";
import { exampleFiles, Folder } from "../support/folder.ts";
import { canteen } from "../support/program.ts";
import { Site } from "../support/site.ts";
import { Message } from "../support/smtp.ts";

const DAYS = [24, 25, 26, 27, 28, 29, 30, 31].map((day) => `2026-10-${day}`);
const SENSORS = ["north", "south"];
const LOGGED = filesBetween("2026-10-24T00:00+02:00", "2026-11-01T07:00+01:00");
const LOCAL_DATE = new Intl.DateTimeFormat("sv", { timeZone: "Europe/Amsterdam" });
const READINGS = Object.values(LOGGED).join("").trim().split("\n").map((line) => JSON.parse(line) as Reading)
  .map((reading) => ({ ...reading, day: LOCAL_DATE.format(new Date(reading.measured_at)) }));

/** Count, mean, low and high, from the logger's files alone. Sums are in whole tenths, so they are exact. */
function figures(sensor: string, days: string[]) {
  const values = READINGS.filter((reading) => reading.sensor === sensor && days.includes(reading.day))
    .map(({ celsius }) => celsius).filter((celsius) => celsius !== 85);
  const tenths = values.reduce((sum, celsius) => sum + Math.round(celsius * 10), 0);
  const mean = Math.round(tenths * 10 / values.length) / 100;
  return { readings: values.length, mean, low: Math.min(...values), high: Math.max(...values) };
}

/** The example, begun on the eve of the clock change and keeping 3 days for 90, so that expiry is a few days away. */
function greenhouse(): Site {
  const site = new Site(exampleFiles("examples/greenhouse"), { now: "2026-10-23T22:00:00Z" });
  for (const name of ["tasks/hourly.yaml", "tasks/daily.yaml"]) {
    site.write({ [name]: site.read(name).replace("2026-10-01", DAYS[0]!).replaceAll("keep_days: 90", "keep_days: 3") });
  }
  return site;
}

Deno.test("the greenhouse's figures are exact through the autumn clock change, a late file and expiry", async () => {
  await using site = greenhouse();
  const daily = "select readings, mean, low::double as low, high::double as high from climate_daily";
  const late = "data/landing/readings_2026-10-25T01:00:00Z.jsonl";
  site.write(filesBetween("2026-10-24T00:00+02:00", "2026-10-26T00:00+01:00"));
  site.remove(late);

  // The second 02:00 is missing, so the long day has only 24 hours' readings until that file lands.
  const longDay = "select readings from climate_daily where run_date = '2026-10-25' and sensor = 'north'";
  await site.tick("2026-10-26T00:20+01:00");
  equal(await site.value(longDay), 24 * 3);
  site.write({ [late]: LOGGED[late]! });
  await site.tick("2026-10-26T00:30+01:00");
  equal(await site.value(longDay), 25 * 3);
  equal(site.list("data/outbox"), []);

  site.write(filesBetween("2026-10-26T00:00+01:00", "2026-11-01T07:00+01:00"));
  await site.tick("2026-11-01T07:10+01:00");
  const expected = DAYS.flatMap((day) => SENSORS.map((sensor) => figures(sensor, [day])));
  equal(await site.sql(`${daily} order by run_date, sensor`), expected);
  equal(
    await site.rows("select days, mean from climate_7d order by run_date, sensor"),
    DAYS.map((_, i) => DAYS.slice(Math.max(0, i - 6), i + 1))
      .flatMap((week) => SENSORS.map((sensor) => [week.length, figures(sensor, week).mean])),
  );

  const [mail, ...others] = site.list("data/outbox").map((name) => new Message(site.read(`data/outbox/${name}`)));
  equal([mail!.header("Subject"), others], ["Greenhouse 2026-10", []]);
  for (const sensor of SENSORS) {
    const { mean, low, high } = figures(sensor, DAYS);
    const row = mail!.body.split("\n").find((line) => line.startsWith(sensor))!;
    equal(row.split(/ +/).slice(1).map(Number), [DAYS.length, mean, low, high]);
  }

  // The newest hour began at 05:00 UTC on 1 November, and three days before it are kept.
  const kept = Object.keys(filesBetween("2026-10-29T05:00Z", "2026-11-01T06:00Z"));
  equal(site.list("data/archive").map((name) => `data/landing/${name}`), kept);
  equal(site.list("data/landing"), []);
  equal(await site.value("select min(measured_at) = '2026-10-29 05:00:00Z' from readings"), true);
  equal(await site.value("select count(*) from task_runs where status <> 'success'"), 0);

  const [rerun] = await site.run("2026-10-25", { pipeline: "daily" });
  equal(rerun?.status, "failed");
  equal(await site.rows("select error_kind from task_runs where status = 'failed'"), [["expired"]]);
  equal(await site.sql(`${daily} order by run_date, sensor`), expected);
});

Deno.test("a monthly mail that is held back names the command that sends it", async () => {
  await using site = new Site(exampleFiles("examples/greenhouse"), { now: "2026-12-01T12:00:00Z" });
  site.write({ "sql/monthly/report.sql": "select 1 as days" });
  await site.backfill("2026-10-01", "2026-10-31", { pipeline: "monthly" });
  const note = await site.value("select note from task_runs") as string;
  const [, pipeline, task, date] = /To send it: canteen run (\w+) --task (\w+) --date (\S+)$/.exec(note)!;
  equal(site.list("data/outbox"), []);
  await site.run(date, { pipeline, task });
  equal(site.list("data/outbox").length, 1);
});

Deno.test("the greenhouse's own SQL tests pass", async () => {
  using project = new Folder(exampleFiles("examples/greenhouse"));
  match((await canteen(project.dir, ["test"])).stdout, /2 of 2 tests passed/);
});
