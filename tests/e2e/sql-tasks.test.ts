import { deepStrictEqual as equal, match } from "node:assert";
import { tryLock } from "../../engine/owner/lock.ts";
import { exampleFiles, Folder } from "../support/folder.ts";
import { canteen, canteenJson } from "../support/program.ts";
import { pipeline } from "../support/sql.ts";

Deno.test("a New York pipeline on a Tokyo host holds each row at the edges of a day once", async () => {
  const edges = `(select unnest([day, day + interval '23:59:59.999999']) as wall
    from range(timestamp '2026-03-07', timestamp '2026-03-11', interval 1 day) as days(day))`;
  const task = (type: string) => `select wall::varchar as id, wall::${type} as t from ${edges} where wall::date = $ds`;
  using project = new Folder(pipeline(
    { a: task("date"), b: task("timestamp"), c: task("timestamptz") },
    "timezone: America/New_York\ntasks: { a: &t { partition_by: t }, b: *t, c: *t }",
  ));
  const tokyo = { env: { TZ: "Asia/Tokyo" } };
  for (const date of ["2026-03-08", "2026-03-09", "2026-03-08"]) {
    equal((await canteen(project.dir, ["run", "--date", date], tokyo)).code, 0);
  }
  const sql = "select id, count(*) as n from (select id from a union all select id from b union all select id from c)";
  const ids = ["08 00:00:00", "08 23:59:59.999999", "09 00:00:00", "09 23:59:59.999999"];
  equal(
    await canteenJson(project.dir, ["sql", `${sql} group by id order by id`], tokyo),
    ids.map((id) => ({ id: `2026-03-${id}`, n: 3 })),
  );
});

Deno.test("run --dry-run prints the rows that would change, and exits 1 on a failure", async () => {
  using project = new Folder(exampleFiles("."));
  const { code, stdout } = await canteen(project.dir, ["run", "--date", "2026-10-16", "--dry-run"]);
  equal(code, 0);
  match(stdout, /send_summary +left out: email task[^]*orders_daily {2}3 added, 0 removed[^]*\+ +Pune +2 +320/);
  project.remove("data/landing/menu_2026-10-16.csv");
  const failed = await canteen(project.dir, ["run", "--date", "2026-10-16", "--dry-run", "--json"]);
  equal([failed.code, JSON.parse(failed.stdout).tables.length], [1, 1]);
  equal(project.list().filter((name) => name.includes("duckdb")), []);
});

Deno.test("test shows a difference and exits 1, while another process owns the project", async () => {
  using project = new Folder({
    ...pipeline({ t: "select 1 as n" }),
    "sql/p/t.test.yaml": "one: { expect: [{ n: 1 }] }\ntwo: { expect: [{ n: 2 }] }",
    "data/canteen.duckdb": "not a database",
  });
  using _lock = tryLock(project.dir)!;
  const { code, stdout } = await canteen(project.dir, ["test"]);
  equal(code, 1);
  match(stdout, /✓ one\n {2}✗ two \(line 2\)\n.*1 missing.*\n +n\n +- +2\n +\+ +1\n\n1 of 2 tests passed, 1 failed/);
  const { tests } = await canteenJson(project.dir, ["test", "p"]);
  equal(tests.map(({ status }: { status: string }) => status), ["passed", "failed"]);
});
