import { deepStrictEqual as equal } from "node:assert";
import { DAY_MS } from "../../engine/time/clock.ts";
import type { Files } from "../support/folder.ts";
import { duckdb } from "./measure.ts";

/** A task as every contender runs it: one query whose result replaces a day's rows. `run.x` is the day's rows of x. */
export interface Step {
  name: string;
  after: string[];
  query?: string;
  /** A CSV file's columns, for a load. */
  columns?: Record<string, string>;
}

/** Two CSV loads, a join and three roll-ups. */
export const SIX_TASKS: Step[] = [
  {
    name: "orders",
    after: [],
    columns: { order_id: "integer", city: "varchar", item: "varchar", quantity: "integer" },
  },
  { name: "menu", after: [], columns: { item: "varchar", price: "integer" } },
  {
    name: "priced",
    after: ["orders", "menu"],
    query:
      "select o.order_id, o.city, o.item, o.quantity, o.quantity * m.price as amount from run.orders o join run.menu m using (item)",
  },
  {
    name: "by_city",
    after: ["priced"],
    query: "select city, count(*) as orders, sum(amount) as revenue from run.priced group by city",
  },
  {
    name: "by_item",
    after: ["priced"],
    query: "select item, sum(quantity) as sold, sum(amount) as revenue from run.priced group by item",
  },
  { name: "totals", after: ["priced"], query: "select count(*) as orders, sum(amount) as revenue from run.priced" },
];

/** `length` trivial tasks, each reading the one before. The last is named like the six tasks' total, so one check serves both. */
export function chain(length: number): Step[] {
  const nameOf = (i: number) => i === length - 1 ? "totals" : `t${i}`;
  return Array.from({ length }, (_, i) => ({
    name: nameOf(i),
    after: i ? [nameOf(i - 1)] : [],
    query: i ? `select revenue + 1 as revenue from run.${nameOf(i - 1)}` : "select 1 as revenue",
  }));
}

export function dates(count: number, last = "2025-12-31"): string[] {
  return Array.from(
    { length: count },
    (_, i) => new Date(Date.parse(last) - (count - 1 - i) * DAY_MS).toISOString().slice(0, 10),
  );
}

/** Writes each day's files into a folder, and gives one day's revenue. */
export async function writeInputs(folder: string, days: string[], orders: number): Promise<number> {
  Deno.mkdirSync(folder, { recursive: true });
  const tables =
    `create table menu as select 'item ' || range as item, (10 + range * 7 % 90)::int as price from range(50);
    create view orders as select range::int as order_id, 'city ' || hash(range) % 20 as city, 'item ' || hash(range + 1) % 50 as item,
      (1 + hash(range + 2) % 5)::int as quantity from range(${orders});`;
  const revenue = await duckdb(
    ":memory:",
    `${tables} copy orders to '${folder}/orders_${days[0]}.csv'; copy menu to '${folder}/menu_${days[0]}.csv';
    select sum(quantity * price) from orders join menu using (item)`,
  );
  for (const day of days.slice(1)) {
    for (const name of ["orders", "menu"]) {
      Deno.copyFileSync(`${folder}/${name}_${days[0]}.csv`, `${folder}/${name}_${day}.csv`);
    }
  }
  return Number(revenue);
}

export function canteenProject(steps: Step[], inputs: string, pipeline = "bench", keys: object = {}): Files {
  const loads = steps.filter(({ columns }) => columns).map((
    { name, columns },
  ) => [name, { load: `${inputs}/${name}_{ds}.csv`, columns }]);
  return {
    [`tasks/${pipeline}.yaml`]: JSON.stringify({ ...keys, tasks: Object.fromEntries(loads) }, null, 1),
    ...Object.fromEntries(steps.flatMap(({ name, query }) => query ? [[`sql/${pipeline}/${name}.sql`, query]] : [])),
  };
}

function select({ name, query, columns }: Step, inputs: string, day: string): string {
  const types = Object.entries(columns ?? {}).map(([column, type]) => `${column}: '${type}'`);
  const rows = query?.replace(/run\.(\w+)/g, `(select * exclude (run_date) from $1 where run_date = date '${day}')`) ??
    `from read_csv('${inputs}/${name}_${day}.csv', header = true, auto_detect = false, columns = {${types}})`;
  return `select *, date '${day}' as run_date from (${rows})`;
}

/** A task as a careful person would write it by hand: no sniffing, and one transaction. */
export function handWritten(step: Step, inputs: string, day: string): string {
  return `begin; delete from ${step.name} where run_date = date '${day}'; insert into ${step.name} ${
    select(step, inputs, day)
  }; commit;`;
}

export function createTables(steps: Step[], inputs: string, day: string): string {
  return steps.map((step) => `create table ${step.name} as ${select(step, inputs, day)} limit 0;`).join("\n");
}

/** Every figure counts only if the work was done: each day is there once, with the right revenue. */
export async function checkResult(database: string, days: string[], revenue: number): Promise<void> {
  const range = `run_date between '${days[0]}' and '${days.at(-1)}'`;
  equal(
    await duckdb(database, `select count(*), sum(revenue) from totals where ${range}`),
    `${days.length},${days.length * revenue}`,
  );
}
