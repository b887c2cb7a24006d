import { deepStrictEqual as equal } from "node:assert";
import { join } from "node:path";
import cases from "../cases/timetable.json" with { type: "json" };
import { exampleFiles, Folder, REPOSITORY } from "../support/folder.ts";
import { canteenJson, testWith } from "../support/program.ts";

const ticked = async (dir: string, at: string) =>
  (await canteenJson(dir, ["tick"], { at })).runs.map(({ date, status }) => `${date} ${status}`);

testWith(["faketime"], "a tick at 02:30 runs yesterday, and a second tick runs nothing", async () => {
  using project = new Folder(exampleFiles("."));
  equal(await ticked(project.dir, "2026-10-17 02:30:00"), ["2026-10-16 success"]);
  equal(await ticked(project.dir, "2026-10-17 02:31:00"), []);
});

testWith(["faketime"], "after three days down a tick runs three different days, or one without catchup", async () => {
  for (const [catchup, days] of [[true, [14, 15, 16]], [false, [16]]] as const) {
    using project = new Folder(exampleFiles("."));
    project.write({ "tasks/canteen.yaml": `catchup: ${catchup}\n${project.read("tasks/canteen.yaml")}` });
    await ticked(project.dir, "2026-10-14 02:30:00");
    equal(await ticked(project.dir, "2026-10-17 02:30:00"), days.map((day) => `2026-10-${day} success`));
    const written = await canteenJson(project.dir, [
      "sql",
      "select distinct day(run_date) as day from orders_daily order by 1",
    ]);
    equal(written.map(({ day }) => day), [13, ...days]);
  }
});

testWith(["faketime"], "the host's time zone changes no run", async () => {
  for (const TZ of ["Australia/Sydney", "UTC"]) {
    using project = new Folder({
      "tasks/p.yaml": "schedule: 30 2 * * *\ntimezone: America/New_York\nstart: 2026-10-31",
      "sql/p/t.sql": "select 1",
    });
    const { runs } = await canteenJson(project.dir, ["tick"], { at: "2026-11-02 07:30:00", env: { TZ } });
    equal(runs.map((run) => [run.date, run.interval_start, run.interval_end]), [
      ["2026-10-31", "2026-10-31T04:00:00Z", "2026-11-01T04:00:00Z"],
      ["2026-11-01", "2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z"],
    ]);
  }
});

Deno.test("the timetable cases pass whatever the host's time zone", async () => {
  for (const TZ of ["America/Los_Angeles", "Australia/Lord_Howe"]) {
    const args = [
      "test",
      "-A",
      "--no-check",
      "--filter",
      "every timetable case",
      join(REPOSITORY, "tests/time/cron.test.ts"),
    ];
    const { stdout } = await new Deno.Command(Deno.execPath(), { args, env: { TZ, NO_COLOR: "1" } }).output();
    equal(/ok \| (\d+) passed/.exec(new TextDecoder().decode(stdout))?.[1], "1", TZ);
  }
});

Deno.test("schedule prints a cron's fires with no project", async () => {
  using empty = new Folder();
  const { cron, timezone, after, fires } = cases.at(-1)!;
  equal(
    await canteenJson(empty.dir, [
      "schedule",
      "--cron",
      cron,
      "--timezone",
      timezone,
      "--after",
      after,
      "--count",
      `${fires.length}`,
    ]),
    { fires },
  );
});
