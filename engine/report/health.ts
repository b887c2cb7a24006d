import type { Engine } from "../owner/engine.ts";
import { pipelineOf } from "../project/load.ts";
import { iso } from "../time/clock.ts";
import { look } from "./runs.ts";

interface HealthRow {
  pipeline: string;
  task: string;
  failures: number;
  avg_s: number | null;
  avg_s_7d: number | null;
  max_attempts: number;
}

/** The health query, for each pipeline. Histories that `reset` set aside are left out. */
export function health(engine: Engine, { pipeline }: { pipeline?: string }): Promise<HealthRow[]> {
  const name = pipeline === undefined ? undefined : pipelineOf(engine.project, pipeline).name;
  return look(engine, (db) =>
    db.rows<HealthRow>(
      `select dag as pipeline, task,
              count(*) filter (status = 'failed') as failures,
              round(avg(duration_s), 1) as avg_s,
              round(avg(duration_s) filter (run_date >= $today::date - 7), 1) as avg_s_7d,
              max(attempts) as max_attempts
       from task_runs group by dag, task having not contains(dag, '@') and dag = coalesce($name, dag)
       order by dag, failures desc, avg_s desc, task`,
      { today: iso(engine.clock.now()).slice(0, 10), name: name ?? null },
    ));
}
