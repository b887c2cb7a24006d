import { deepStrictEqual as equal, match, ok } from "node:assert";
import { exampleFiles } from "../support/folder.ts";
import { statuses } from "../support/site.ts";
import type { Cluster } from "./cluster.ts";
import { DAY, DAY_BEFORE, Lake } from "./lake.ts";

const numbers = (list: string) => `select n from unnest(array[${list}]) as numbers (n)`;

export const writes: Record<string, (cluster: Cluster) => Promise<void>> = {
  async "a rerun leaves one copy in one commit, and an empty result empties only its partition"(cluster) {
    await using lake = new Lake(cluster);
    await lake.publish(numbers("7"), DAY_BEFORE);
    await lake.publish(numbers("1, 1, 2"));
    const { rows, log } = await lake.attempt();
    equal(rows, 3);
    equal(await lake.remote("select * from t order by 2, 1"), [[7, DAY_BEFORE], [1, DAY], [1, DAY], [2, DAY]]);
    equal(await lake.remote('select count(*) from "t$snapshots"'), [[3]]);
    match(String(await lake.remote("show create table t")), /partitioning = ARRAY\['run_date'\]/);

    const id = /Trino query (\w+): replace the partition/.exec(log!)![1];
    const nodes = `select distinct coordinator from system.runtime.tasks join system.runtime.nodes using (node_id)`;
    ok((await lake.remote(`${nodes} where query_id = '${id}'`)).flat().includes(false), "the worker took part");

    equal((await lake.publish(`${numbers("1")} where false`)).rows, 0);
    equal(await lake.remote("select * from t"), [[7, DAY_BEFORE]]);
    equal(await lake.tables(), ["t"]);
  },

  async "a failed check leaves the old partition and columns, and one that warns publishes"(cluster) {
    await using lake = new Lake(cluster);
    await lake.publish(numbers("7"), DAY_BEFORE);
    await lake.publish(numbers("1"));
    const sql = "select * from (values (7, 'a'), (7, null)) as new (n, extra)";
    const checks = [
      { unique: "n", not_null: "extra", min_rows: 3, expect: "n < day($ds) - 10" },
      { sql: "select count(*) as new_rows from run.t" },
      { sql: "select sum(n) as total from t" },
    ];
    await lake.define(sql, { checks, retries: 2 });
    const { error, error_kind, attempts } = await lake.attempt();
    equal([error_kind, attempts], ["check", 1]);
    for (
      const part of [
        /n +copies\n +7 +2/,
        /not_null.*\n.*\n +7 .* NULL/,
        /has 2 rows/,
        /expect: n </,
        /new_rows\n +2/,
        /total\n +21/,
      ]
    ) {
      match(error!, part);
    }
    equal(await lake.remote("select * from t order by n"), [[1, DAY], [7, DAY_BEFORE]]);
    equal(await lake.tables(), ["t"]);

    match((await lake.publish(sql, DAY, { checks: [{ unique: "n", warn: true }] })).error!, /unique/);
    equal(await lake.remote("select count(*) from t where n = 7"), [[3]]);
  },

  async "the rows that were checked are the rows that are published"(cluster) {
    await using lake = new Lake(cluster);
    const checks = [{ sql: "select id from run.t", warn: true }];
    const { error } = await lake.publish("select cast(uuid() as varchar) as id", DAY, { checks });
    ok(error!.includes(String(await lake.remote("select id from t"))), error!);
  },

  async "a reader polling throughout never sees a partition missing or doubled"(cluster) {
    await using lake = new Lake(cluster);
    const version = (v: number) => `select n, ${v} as v from table(sequence(start => 1, stop => 50000)) as numbers (n)`;
    await lake.publish(version(0));
    const seen = new Set<string>();
    let writing = true;
    const look = async () => seen.add(String(await lake.remote("select count(*), min(v), max(v) from t")));
    await look();
    const reader = (async () => {
      while (writing) await look();
    })();
    try {
      for (const v of [1, 2, 3]) await lake.publish(version(v));
    } finally {
      writing = false;
      await reader;
    }
    await look();
    equal([...seen], ["50000,0,0", "50000,1,1", "50000,2,2", "50000,3,3"]);
  },

  async "columns go in by name, are added and widened, and are never rounded"(cluster) {
    await using lake = new Lake(cluster);
    await lake.publish(
      `select 1 as n, 1.5 as price, 'a' as "Sold, by", tinyint '1' as gone, null as later`,
      DAY_BEFORE,
    );
    await lake.publish(`select array['x'] as later, 'longer' as "sold, by", 12.50 as price, 5000000000 as n`)
      .then(() => ok(false, "12.50 needs more digits than the column has"), ({ message }) => match(message, /12\.50/));
    await lake.publish(`select array['x'] as later, 'longer' as "sold, by", 12.5 as price, 5000000000 as n`);
    const rows = [[1, "1.5", "a", 1, DAY_BEFORE, null], [5000000000, "12.5", "longer", null, DAY, ["x"]]];
    equal(await lake.remote("select * from t order by n"), rows);

    for (
      const [sql, message] of [
        ["select 2.5 as n", /Column n of t is bigint, which cannot hold the decimal\(2, ?1\) value 2\.5/],
        ["select timestamp '2026-10-16 01:02:03.123456789' as at", /Iceberg keeps microseconds/],
        ["select 1 as n, 2 as n", /two columns named n/],
        ["select count(*)", /has no name/],
      ] as const
    ) {
      await lake.define(sql);
      match((await lake.attempt()).error!, message);
    }
    equal(await lake.remote("select * from t order by n"), rows);
  },

  async "nested values keep their fields"(cluster) {
    await using lake = new Lake(cluster);
    const sql = (fields: string) =>
      `select cast(row(1, 2) as row(${fields})) as point, map(array['k'], array[timestamp '2026-01-01 00:00:00']) as seen,
         uuid '12151fd2-7586-11e9-8f9e-2a86e4085a59' as id, time '01:02:03' as at, x'00' as bytes`;
    for (const date of [DAY_BEFORE, DAY]) await lake.publish(sql("x smallint, y integer"), date);
    await lake.define(sql("y integer, x integer"));
    match((await lake.attempt()).error!, /Column point of t .* other fields/);
    equal(await lake.remote("select point.x, year(seen['k']) from t"), [[1, 2026], [1, 2026]]);
  },

  async "values are bound as values, in the pipeline's time zone"(cluster) {
    await using lake = new Lake(cluster);
    const params = { text: "it's ü'); -- $ds ?", whole: -3, part: 0.25, flag: true };
    await lake.publish(
      `with first as (select $text as text) /* data/*.csv isn't $read */
       select $whole as whole, text, $part as part, $flag as flag, '$ds' as quoted, current_timezone() as zone,
         to_iso8601($interval_start) as began, date_diff('hour', $interval_start, $interval_end) as hours
       from first; -- the end`,
      "2026-03-29",
      {},
      { params, timezone: "Europe/Berlin" },
    );
    equal(await lake.remote("select * from t"), [
      [-3, params.text, 0.25, true, "$ds", "Europe/Berlin", "2026-03-29T00:00:00.000+01:00", 23, "2026-03-29"],
    ]);
  },

  async "into and partition_by name the table and its column, and a row outside the interval fails"(cluster) {
    await using lake = new Lake(cluster);
    const [task, pipeline] = [{ into: "Sales", partition_by: "Sold" }, { timezone: "Asia/Kolkata" }];
    const sql = "select cast($ds as timestamp) + interval '23' hour as sold";
    for (const date of [DAY_BEFORE, DAY, DAY]) await lake.publish(sql, date, task, pipeline);
    for (
      const [sold, shown] of [["cast($interval_end as timestamp)", "2026-10-17"], ["cast(null as timestamp)", "null"]]
    ) {
      await lake.define(`select ${sold} as sold`, task, pipeline);
      match((await lake.attempt()).error!, new RegExp(`A row has sold = ${shown}.* outside this run's interval`));
    }
    equal(await lake.remote("select day(sold) from sales order by 1"), [[15], [16]]);

    await lake.define(sql, { into: "sales" }, pipeline);
    match((await lake.attempt()).error!, /sales has rows but no column run_date/);
  },

  async "the two hours that a clock change repeats are two partitions"(cluster) {
    await using lake = new Lake(cluster);
    await lake.define("select 1 as n", {}, { interval: "hour", timezone: "Europe/Berlin" });
    for (const offset of ["+02:00", "+01:00", "+02:00"]) {
      equal((await lake.attempt(`2025-10-26T02:00${offset}`)).error, null);
    }
    equal(await lake.remote("select run_date, hour(interval_start at time zone 'UTC') from t order by 2"), [
      ["2025-10-26", 0],
      ["2025-10-26", 1],
    ]);
  },

  async "examples/lake totals each city's orders"(cluster) {
    await using lake = new Lake(cluster, exampleFiles("examples/lake"));
    const runs = await lake.backfill(DAY_BEFORE, DAY);
    const done = { orders: "success", menu: "success", validate: "success", aggregate_by_city: "success" };
    equal(runs.map(statuses), [done, done], JSON.stringify(runs));
    // A city's 3,000 orders hold each item 150 times in each quantity from 0 to 4.
    const revenue = 150 * (1 + 2 + 3 + 4) * (120 + 80 + 40 + 50);
    equal(
      await lake.remote("select * from orders_daily order by run_date, city"),
      [DAY_BEFORE, DAY].flatMap((day) => ["Indore", "Kochi", "Pune"].map((city) => [city, 2400, revenue, day])),
    );
  },
};
