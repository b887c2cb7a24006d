import { deepStrictEqual as equal } from "node:assert";
import { describeFault } from "../../engine/project/model.ts";
import type { Files } from "./folder.ts";
import { Site } from "./site.ts";

export const [D1, D2, D3] = ["2026-10-01", "2026-10-02", "2026-10-03"];

/** The files of a pipeline `p`: its tasks' SQL by name, and its YAML. */
export function pipeline(sql: Record<string, string>, yaml?: string, name = "p"): Files {
  const files = Object.entries(sql).map(([task, text]) => [`sql/${name}/${task}.sql`, text]);
  return Object.fromEntries(yaml ? [...files, [`tasks/${name}.yaml`, yaml]] : files);
}

/** Runs a date, and gives the errors of the tasks that failed. */
export async function errorsOf(site: Site, date: string, order: Parameters<Site["run"]>[1] = {}) {
  const tasks = (await site.run(date, order)).flatMap(({ tasks }) => tasks);
  return tasks.filter(({ status }) => status === "failed").map(({ error }) => error).join("\n");
}

/** Runs dates in turn, each of which must succeed. */
export async function succeed(site: Site, ...dates: string[]) {
  for (const date of dates) equal(await errorsOf(site, date), "");
}

export async function typesOf(site: Site, table: string) {
  return Object.fromEntries(await site.rows(`select column_name, column_type from (describe ${table})`));
}

/** What checking a project finds: its faults, and each task's dependencies as "task span". */
export async function checked(files: Files) {
  await using site = new Site(files);
  const { project } = await site.engine();
  const after = project.tasks.map((
    { name, dependencies },
  ) => [name, dependencies.map(({ task, span }) => `${task.name} ${span}`).sort()]);
  return { faults: project.faults.map(describeFault), after: Object.fromEntries(after) as Record<string, string[]> };
}
