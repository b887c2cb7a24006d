import type { Files } from "../support/folder.ts";
import { Site } from "../support/site.ts";
import type { Cluster } from "./cluster.ts";

export const DAY = "2026-10-16";
export const DAY_BEFORE = "2026-10-15";
/** A query that would run for hours. */
export const ENDLESS = "select max(sin(n)) as n from table(sequence(start => 1, stop => 900000000000)) as numbers (n)";

let schemas = 0;

/** A project whose task `t` runs on the cluster, in a schema of its own. */
export class Lake extends Site {
  readonly schema = `test_${Deno.pid}_${++schemas}`;

  constructor(readonly cluster: Cluster, files: Files = {}) {
    super(files);
    this.connect();
  }

  connect(keys: object = {}) {
    const lake = { trino: this.cluster.url, catalog: "iceberg", schema: this.schema, ...keys };
    this.write({ "canteen.yaml": JSON.stringify({ connections: { lake } }) });
  }

  async define(sql: string, task: object = {}, pipeline: object = {}) {
    await this.stop();
    this.write({
      "sql/p/t.sql": sql,
      "tasks/p.yaml": JSON.stringify({ ...pipeline, tasks: { t: { connection: "lake", retries: 0, ...task } } }),
    });
  }

  /** Runs a date in full, and gives the last attempt. */
  async attempt(date = DAY) {
    await this.run(date, { force: true });
    return (await this.call("logs", { pipeline: "p", date })).at(-1)!;
  }

  /** Runs a query as the task, which must succeed. */
  async publish(sql: string, date = DAY, task: object = {}, pipeline: object = {}) {
    await this.define(sql, task, pipeline);
    const attempt = await this.attempt(date);
    if (attempt.status !== "success") throw new Error(attempt.error!);
    return attempt;
  }

  remote(sql: string) {
    return this.cluster.rows(sql, this.schema);
  }

  async tables() {
    return (await this.remote("show tables")).flat();
  }

  /** The ids of the endless queries in a state. */
  async endless(state = "RUNNING") {
    const sql = `select query_id from system.runtime.queries
      where state = '${state}' and source like 'canteen%' and query like '%create table%900000000000%'`;
    return (await this.remote(sql)).flat();
  }
}
