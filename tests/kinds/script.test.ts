import { deepStrictEqual as equal, match } from "node:assert";
import { Site } from "../support/site.ts";
import { checked, D1, D2, errorsOf, pipeline, succeed } from "../support/sql.ts";

const MARTS = `create table if not exists revenue (day date, total int);
  delete from revenue where day = $ds;
  insert into revenue select $ds, sum(n) from run.raw;`;
const YAML = "tasks: { marts: { writes: revenue, partition_by: day, checks: [{ expect: total < 100 }] } }";

Deno.test("a script's tables get run. views, checks and readers", async () => {
  await using site = new Site(pipeline({ raw: "select day($ds) as n", marts: MARTS, last: "from run.revenue" }, YAML));
  await succeed(site, D1, D2, D1);
  equal(await site.rows("select day, total from last order by 1"), [[D1, 1], [D2, 2]]);
  site.write(pipeline({ raw: "select 100 as n" }));
  match(await errorsOf(site, D1), /Check expect: total < 100 failed/);
  equal(await site.rows("from revenue order by 1"), [[D1, 1], [D2, 2]]);
});

Deno.test("a script that fails halfway changes nothing", async () => {
  await using site = new Site(pipeline({ raw: "select 1 as n", marts: MARTS }, YAML));
  await succeed(site, D1);
  site.write(pipeline({ marts: "delete from revenue; create table extra (n int); select error('no good')" }));
  match(await errorsOf(site, D1), /no good/);
  equal(await site.rows("from revenue"), [[D1, 1]]);
  equal(await site.rows("from duckdb_tables() where table_name = 'extra'"), []);
});

Deno.test("a script's settings and temporary tables do not reach the next task", async () => {
  await using site = new Site(pipeline({
    raw: "select 1 as n",
    first:
      "create temp table copied as from run.raw; create temp table source as select 0 as n; set timezone = 'Asia/Tokyo'",
    last: "select n, hour($interval_start) as hour from source",
  }, "tasks: { last: { after: first } }"));
  await site.execute("create table source as select 5 as n");
  await succeed(site, D1, D1);
  equal(await site.rows("from last"), [[5, 0, D1]]);
});

Deno.test("a script that would double its rows, or commit by itself, is refused", async () => {
  const refused = {
    plain: "insert into t values (1)",
    late: "insert into t values (1); delete from t where n = 0",
    other: "delete from u; insert into t values (1)",
    schema: "delete from staging.t; insert into t values (1)",
    cte: "with x as (select 1) insert into t from x",
    maybe: "create table if not exists t (n int); insert into t values (1)",
    call: "insert into t select 1 where false or replace('a', 'a', 'b') = 'b'",
    copied: "copy t from 'x.csv'",
    commits: "delete from t;\nCOMMIT",
  };
  const allowed = {
    deletes: 'DELETE FROM main."T"; insert into t values (1)',
    replaces: "insert or replace into t values (1)",
    conflict: "insert into t values (1) on conflict do nothing",
    fresh: "create or replace table t (n int); insert into t values (1)",
    scratch: "create temp table s (n int); insert into temp.s values (1)",
    exports: "copy (from t) to 'x.csv'",
    once: "insert into t values (1)",
  };
  const { faults } = await checked(pipeline({ ...refused, ...allowed }, "tasks: { once: { idempotent: false } }"));
  equal(faults.map((fault) => /task (\w+)/.exec(fault)![1]), Object.keys(refused).sort());
  match(faults.join("\n"), /commits\.sql:2: task commits may not commit by itself/);
});
