import { columnsOf, createTable } from "../store/columns.ts";
import { ensureRunView, partitionColumn, stampColumn, stampColumns } from "../store/partition.ts";
import type { Target } from "../store/write.ts";
import { type Context, kind } from "./kind.ts";
import { defineTarget, tableKeys, traitsOf, writeRows } from "./table-keys.ts";

/** Creates the table from `columns`, so that a query can read it before its first run. */
async function declareTable(context: Context, target: Target, declared: Record<string, string>): Promise<void> {
  const { grid } = context;
  const db = await context.write();
  if (await columnsOf(db, target.table)) return;
  const stamped = target.write === "merge" || (target.write === "partition" && !target.partitionBy);
  const stamps = stamped ? stampColumns(grid).filter(({ name }) => !(name in declared)) : [];
  await createTable(db, target.table, [...Object.entries(declared).map(([name, type]) => ({ name, type })), ...stamps]);
  if (target.write !== "partition") return;
  const column = partitionColumn(
    (await columnsOf(db, target.table))!,
    target.partitionBy ?? stampColumn(grid).name,
    grid,
  );
  await ensureRunView(db, target.table, column, grid, true);
}

/** A SQL file that holds one query, whose result is written to a table. */
export const query = kind({
  name: "sql",
  keys: tableKeys,
  neutral: ["keep_days"],
  define(config, definition) {
    const target = defineTarget(config, definition);
    const sql = definition.query();
    let readsItself = false;
    return {
      ...traitsOf(target),
      quick: true,
      link() {
        readsItself = sql.analysis.reads.some(({ table }) => table === target.table.toLowerCase());
        if (readsItself && sql.analysis.exact && !config.columns) {
          definition.fault(
            { file: 0 },
            `reads its own table ${target.table}, which does not exist before its first run. Declare its columns.`,
          );
        }
      },
      async run(context) {
        if (config.columns) await declareTable(context, target, config.columns);
        const { steady, exact } = sql.analysis;
        // A partition is deleted before the query runs, so a rerun sees what the first run saw. A whole table cannot be.
        const stage = !exact || (readsItself && target.write === "table");
        return await writeRows(context, definition, target, { sql: sql.text, steady, stage });
      },
    };
  },
});
