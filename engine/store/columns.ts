import { identifier, literal, tableName } from "./quote.ts";
import type { Column, Session } from "./session.ts";

/** Each integer type's bits of magnitude and the decimal digits it needs, narrowest first. */
const INTEGERS = new Map<string, { bits: number; signed: boolean; digits: number }>([
  ["TINYINT", { bits: 7, signed: true, digits: 3 }],
  ["UTINYINT", { bits: 8, signed: false, digits: 3 }],
  ["SMALLINT", { bits: 15, signed: true, digits: 5 }],
  ["USMALLINT", { bits: 16, signed: false, digits: 5 }],
  ["INTEGER", { bits: 31, signed: true, digits: 10 }],
  ["UINTEGER", { bits: 32, signed: false, digits: 10 }],
  ["BIGINT", { bits: 63, signed: true, digits: 19 }],
  ["UBIGINT", { bits: 64, signed: false, digits: 20 }],
  ["HUGEINT", { bits: 127, signed: true, digits: 39 }],
]);
/** Within each list, a type holds every value of those before it. */
const LADDERS = [["FLOAT", "DOUBLE"], ["DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP"]];
const MAX_DECIMAL_DIGITS = 38;
/** A double gives back any decimal number of this many digits. */
const DOUBLE_DIGITS = 15;

function digitsOf(type: string): { whole: number; scale: number } | undefined {
  const [, width, scale] = /^DECIMAL\((\d+),\s*(\d+)\)$/.exec(type) ?? [];
  if (width) return { whole: Number(width) - Number(scale), scale: Number(scale) };
  const integer = INTEGERS.get(type);
  return integer && { whole: integer.digits, scale: 0 };
}

/** The narrowest type that holds every value of both, if there is one. */
export function widest(a: string, b: string): string | undefined {
  if (a === b) return a;
  const ladder = LADDERS.find((types) => types.includes(a) && types.includes(b));
  if (ladder) return ladder[Math.max(ladder.indexOf(a), ladder.indexOf(b))];
  if (a.endsWith("[]") && b.endsWith("[]")) return widest(a.slice(0, -2), b.slice(0, -2))?.concat("[]");
  const [x, y] = [INTEGERS.get(a), INTEGERS.get(b)];
  if (x && y) {
    return [...INTEGERS].find(([, type]) =>
      type.bits >= Math.max(x.bits, y.bits) && type.signed === (x.signed || y.signed)
    )?.[0];
  }
  const [p, q] = [digitsOf(a), digitsOf(b)];
  if (p && q) {
    const scale = Math.max(p.scale, q.scale);
    const width = Math.max(p.whole, q.whole) + scale;
    return width <= MAX_DECIMAL_DIGITS ? `DECIMAL(${width},${scale})` : undefined;
  }
  const exact = p ?? q;
  if (exact && [a, b].includes("DOUBLE") && exact.whole + exact.scale <= DOUBLE_DIGITS) return "DOUBLE";
  if ([a, b].includes("VARCHAR") && [a, b].some((type) => type.startsWith("ENUM("))) return "VARCHAR";
}

/** A table's columns, or undefined if there is no such table. */
export function columnsOf(db: Session, table: string): Promise<Column[] | undefined> {
  return db.cached(`table ${table.toLowerCase()}`, () =>
    db.describe(tableName(table)).catch((error) => {
      if (String(error).includes("Catalog Error: Table with name")) return undefined;
      throw error;
    }));
}

/** Whether the user gave the table a key, an index or a constraint, which changing it would lose or break. */
export async function isConstrained(db: Session, table: string): Promise<boolean> {
  const rows = await db.rows(
    `select 1 from (select schema_name, table_name from duckdb_constraints()
       union all select schema_name, table_name from duckdb_indexes())
     where schema_name = 'main' and lower(table_name) = lower($1) limit 1`,
    [table],
  );
  return rows.length > 0;
}

export async function createTable(db: Session, table: string, columns: Column[]): Promise<void> {
  const list = columns.map(({ name, type }) => `${identifier(name)} ${type}`).join(", ");
  await db.run(`create or replace table ${tableName(table)} (${list})`);
  db.schemaChanged();
}

/** Converts a value only if converting it back gives the same again, since DuckDB's own casts round in silence. */
function losslessCast(table: string, from: Column, to: Column, value: string): string {
  const converted = `try_cast(${value} as ${to.type})`;
  const fix = `alter table ${identifier(table)} alter ${identifier(to.name)} type ${
    widest(from.type, to.type) ?? from.type
  }`;
  const [before, after] = [
    `Column ${to.name} of ${table} is ${to.type}, which cannot hold the ${from.type} value `,
    `. To change it: ${fix}`,
  ];
  return `case when try_cast(${converted} as ${from.type}) is not distinct from ${value} then ${converted}
    else error(${literal(before)} || ${value}::varchar || ${literal(after)}) end`;
}

/** A column of a result, with the expression that gives it. */
export interface Incoming extends Column {
  value: string;
}

/**
 * Makes a table able to take the incoming columns by name: creates it, adds columns and widens types.
 * Gives the table's columns afterwards, and the incoming ones converted to them.
 */
export async function fitTable(db: Session, table: string, incoming: Incoming[], beforeAlter: () => void) {
  const existing = await columnsOf(db, table);
  if (!existing) await createTable(db, table, incoming);
  const columns = new Map((existing ?? incoming).map(({ name, type }) => [name.toLowerCase(), { name, type }]));
  const alter = async (change: string, column: Column) => {
    beforeAlter();
    await db.run(`alter table ${tableName(table)} ${change} ${column.type}`);
    db.schemaChanged();
    columns.set(column.name.toLowerCase(), column);
  };
  const fitted: Incoming[] = [];
  for (const column of incoming) {
    const current = columns.get(column.name.toLowerCase());
    const type = current && widest(current.type, column.type);
    let { value } = column;
    if (!current) await alter(`add column ${identifier(column.name)}`, column);
    else if (type !== current.type) {
      if (!type || await isConstrained(db, table)) value = losslessCast(table, column, current, value);
      else await alter(`alter ${identifier(current.name)} type`, { name: current.name, type });
    }
    fitted.push({ ...columns.get(column.name.toLowerCase())!, value });
  }
  return { columns: [...columns.values()], fitted, created: !existing };
}

export function selectList(columns: Incoming[]): string {
  return columns.map(({ name, value }) => `${value} as ${identifier(name)}`).join(", ");
}

export function insertInto(table: string, columns: Incoming[], from: string): string {
  const names = columns.map(({ name }) => identifier(name)).join(", ");
  return `insert into ${tableName(table)} (${names}) select ${
    columns.map(({ value }) => value).join(", ")
  } from ${from}`;
}
