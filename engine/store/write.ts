import { TaskError } from "../base/errors.ts";
import type { Grid, Interval } from "../time/grid.ts";
import { type Check, runChecks } from "./checks.ts";
import { columnsOf, createTable, fitTable, type Incoming, insertInto, isConstrained } from "./columns.ts";
import { applySnapshot, merge, validityColumns } from "./keyed.ts";
import { ensureRunView, partitionColumn, stampColumn, stampColumns, within } from "./partition.ts";
import { bracket, identifier, literal, tableName } from "./quote.ts";
import type { Column, Session } from "./session.ts";
import type { Value } from "./values.ts";

export const WRITE_MODES = ["partition", "table", "merge", "history"] as const;

/** A table, and how a task's result goes into it. */
export interface Target {
  table: string;
  write: typeof WRITE_MODES[number];
  key: string[];
  partitionBy?: string;
  /** Reasons, each with the condition that a row must meet. */
  keep: [reason: string, condition: string][];
  checks: Check[];
  keepDays?: number;
}

/** The rows to write: a query, which DuckDB alone ever reads. */
export interface Rows {
  sql: string;
  /** Values of parameters besides the run's. */
  values?: Record<string, Value>;
  /** Its columns, if the caller knows them, which saves asking. */
  columns?: Column[];
  /** Whether its columns depend on the catalog alone, so that the answer can be kept. */
  steady?: boolean;
  /** Whether it must be run into a temporary table first: it reads the target, or it is a `pivot` on the data. */
  stage?: boolean;
}

export interface WriteContext {
  db: Session;
  grid: Grid;
  interval: Interval;
  values: Record<string, Value>;
  /** Called before an `alter table`, which commits only if it precedes the transaction's other writes to that table. */
  beforeAlter(): void;
}

export interface Written {
  rows: number;
  rejected: number;
  /** Failed checks that only warn. */
  warnings: string[];
}

const STAGE = "temp.canteen_stage";
const REASON = "canteen_reason";

export function rejectsOf(table: string): string {
  return `${table}_rejects`;
}

/** The result's columns, less any that canteen sets itself. A join of two `run.` tables brings a numbered copy too. */
function incomingColumns(result: Column[], own: Incoming[]): Incoming[] {
  const replaced = new Set([REASON, ...own.map(({ name }) => name)]);
  const kept = result.filter(({ name }) => !replaced.has(name.toLowerCase().replace(/[_:]\d+$/, "")));
  return [...kept.map((column) => ({ ...column, value: identifier(column.name) })), ...own];
}

/** Deletes what a write replaces, inserts the rows and gives their count with the relation that now holds them. */
async function replace(context: WriteContext, table: string, incoming: Incoming[], from: string, partitionBy?: string) {
  const { db, grid, interval, values } = context;
  if (!partitionBy) {
    // Nothing of the old table is kept, so its columns need not be either, unless the user made it with a key.
    const shape = (columns?: Column[]) => JSON.stringify(columns?.map(({ name, type }) => [name, type]));
    const existing = await columnsOf(db, table);
    if (existing && shape(existing) !== shape(incoming) && !await isConstrained(db, table)) {
      context.beforeAlter();
      await createTable(db, table, incoming);
    }
  }
  const { columns, fitted, created } = await fitTable(db, table, incoming, context.beforeAlter);
  let scope = tableName(table);
  if (partitionBy) {
    const column = partitionColumn(columns, partitionBy, grid);
    await ensureRunView(db, table, column, grid, created);
    scope += ` where ${within(column, grid, interval)}`;
  }
  if (!created) await db.run(`delete from ${scope}`);
  return { rows: await db.run(insertInto(table, fitted, from), values), relation: `(select * from ${scope})` };
}

/** Makes a row outside the interval fail the insert: no later run would replace it. */
function guardPartition(incoming: Incoming[], name: string, { grid, interval }: WriteContext): void {
  const column = partitionColumn(incoming, name, grid) as Incoming;
  const [before, after] = [
    `A row has ${column.name} = `,
    `, which is outside this run's interval (${interval.label}). Filter such rows out, or reject them with keep.`,
  ];
  column.value = `case when ${within(column, grid, interval)} then ${column.value}
    else error(${literal(before)} || coalesce(${column.value}::varchar, 'NULL') || ${literal(after)}) end`;
}

async function stage({ db, values }: WriteContext, sql: string, keep: Target["keep"]): Promise<void> {
  const reasons = keep.map(([reason, condition]) => `when ${bracket(condition)} is not true then ${literal(reason)}`);
  const reason = keep.length ? `, case ${reasons.join(" ")} end as ${REASON}` : "";
  await db.script(`create or replace temporary table ${STAGE} as select *${reason} from ${bracket(sql)}`, values);
}

function writeRejects(context: WriteContext, target: Target, result: Column[]) {
  if (result.some(({ name }) => name.toLowerCase() === "reason")) {
    throw new TaskError(
      "sql",
      `The result has a column named reason, which ${rejectsOf(target.table)} needs for itself. Rename it.`,
    );
  }
  const whole = target.write === "table";
  const own = [{ name: "reason", type: "VARCHAR", value: REASON }, ...whole ? [] : stampColumns(context.grid)];
  const from = `${STAGE} where ${REASON} is not null`;
  return replace(
    context,
    rejectsOf(target.table),
    incomingColumns(result, own),
    from,
    whole ? undefined : stampColumn(context.grid).name,
  );
}

/** Whether a later interval has already been applied. Only the ledger knows, since an unchanged snapshot leaves no row. */
export async function isOvertaken(db: Session, dag: string, task: string, interval: Interval): Promise<boolean> {
  const later = await db.rows(
    `select 1 from task_runs where dag = $1 and task = $2 and status = 'success' and not marked
     and coalesce(as_of, interval_start) > $3 limit 1`,
    [dag, task, new Date(interval.start)],
  );
  return later.length > 0;
}

/**
 * The one way rows get into a table: stage if need be, fit the columns, delete, insert, check.
 * It runs inside the caller's transaction, which holds the table's lock and goes on to record the success.
 */
export async function writeTable(outer: WriteContext, target: Target, rows: Rows): Promise<Written> {
  const context = { ...outer, values: { ...outer.values, ...rows.values } };
  const { db, grid, values } = context;
  const { table, write, partitionBy } = target;
  const keyed = write === "merge" || write === "history";
  const staged = rows.stage || keyed || target.keep.length > 0;
  if (staged) await stage(context, rows.sql, target.keep);
  const source = staged ? STAGE : bracket(rows.sql);
  const describe = () => db.describe(source, values);
  const result = rows.columns ??
    await (rows.steady && !staged ? db.cached(`query ${table} ${rows.sql}`, describe) : describe());
  const from = target.keep.length ? `(select * exclude (${REASON}) from ${STAGE} where ${REASON} is null)` : source;
  const own = write === "history" ? validityColumns(grid) : write === "table" || partitionBy ? [] : stampColumns(grid);
  const incoming = incomingColumns(result, own);

  let written: { rows: number; relation: string };
  if (keyed) {
    const fit = await fitTable(db, table, incoming, context.beforeAlter);
    await (write === "merge" ? merge : applySnapshot)({ db, table, key: target.key, grid, values, from, ...fit });
    written = { rows: (await db.rows<{ n: number }>(`select count(*) as n from ${from}`))[0]!.n, relation: from };
  } else {
    if (partitionBy) guardPartition(incoming, partitionBy, context);
    written = await replace(
      context,
      table,
      incoming,
      from,
      write === "table" ? undefined : partitionBy ?? stampColumn(grid).name,
    );
  }
  const rejected = target.keep.length ? (await writeRejects(context, target, result)).rows : 0;
  const warnings = await runChecks(
    target.checks,
    written.relation,
    written.rows,
    (failures) => db.sample(failures, values),
  );
  if (staged) await db.run(`drop table ${STAGE}`);
  return { rows: written.rows, rejected, warnings };
}
