import { deepStrictEqual as equal } from "node:assert";
import { Site, statuses } from "../support/site.ts";

const WINDOW = {
  "sql/p/raw.sql": "select amount from source where day = $ds",
  "sql/p/average.sql": "select avg(amount) as mean from raw where run_date between $ds - 6 and $ds",
};

Deno.test("rewriting a day redoes the later readers of its table, and nothing else", async () => {
  await using site = new Site(WINDOW);
  await site.execute(
    "create table source as select date '2026-10-01' + range::int as day, range * 10 as amount from range(5)",
  );
  await site.backfill("2026-10-01", "2026-10-05");
  await site.execute("update source set amount = 70 where day = '2026-10-03'");
  const before = await site.value("select max(id) from task_runs");
  const runs = await site.run("2026-10-03");
  equal(statuses(runs[0]), { raw: "success", average: "success" });
  equal(await site.rows(`select task, day(run_date) from task_runs where id > ${before} order by 2, id`), [
    ["raw", 3],
    ["average", 3],
    ["average", 4],
    ["average", 5],
  ]);
  equal(await site.rows("select round(mean, 1) from average order by run_date"), [[0], [5], [26.7], [27.5], [30]]);
});
