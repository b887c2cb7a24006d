import { Book, pageOf } from "../plan/book.ts";
import type { Pipeline, Task } from "../project/model.ts";
import { hasNewContent, recordedInputs, versionsOf } from "../runner/inputs.ts";
import { DAY_MS } from "../time/clock.ts";
import type { Span } from "../time/grid.ts";
import { SpanSet } from "../time/span-set.ts";
import type { ChoreMaker } from "./chore.ts";
import type { Engine } from "./engine.ts";
import { type Draft, draft } from "./requests.ts";

const LOOK_EVERY_MS = 5_000;

/** Requests that redo each of these tasks, and what follows it, wherever its files hold content that it has not read. */
export async function healingRequests(
  engine: Engine,
  pipeline: Pipeline,
  tasks: Task[],
  spans: Iterable<Span>,
  like: Partial<Draft> = {},
): Promise<Draft[]> {
  const { dir } = engine.project;
  const changed = new Map(tasks.map((task) => [task, new SpanSet()]));
  const touched = new Map<number, string>();
  const saveTouched = async () => {
    // Knowing a touched file's new stamp saves reading it at every look.
    const sql =
      "update task_runs set inputs = t.inputs from (select unnest($1)::bigint as id, unnest($2) as inputs) t where task_runs.id = t.id";
    if (touched.size) {
      await engine.store.use((db) => db.run(sql, [[...touched.keys()].map(String), [...touched.values()]]));
    }
    touched.clear();
  };
  for (const span of tasks.length ? spans : []) {
    const end = Math.min(span.end, engine.history.horizon(pipeline));
    for (let start = span.start; start < end;) {
      const book = await engine.store.use((db) => Book.load(db, pipeline, pageOf(pipeline, { start, end })));
      for (const interval of pipeline.grid.within(book.span)) {
        for (const task of tasks) {
          const row = book.cell(task, interval)?.tried;
          const known = recordedInputs(row);
          if (!row || !known || row.not_before !== null) continue;
          // A file that cannot be read right now is looked at again when it next changes.
          const now = await versionsOf(
            dir,
            task.job.files!.source.list(pipeline.grid.at(row.as_of ?? interval.start)),
            known,
          ).catch(() => known);
          if (hasNewContent(known, now)) {
            if (!task.current || changed.get(task)!.end === -Infinity) changed.get(task)!.add(interval);
            continue;
          }
          const stamps = new Map(now.map(({ name, stamp }) => [name, stamp]));
          const inputs = JSON.stringify(known.map((file) => ({ ...file, stamp: stamps.get(file.name) ?? file.stamp })));
          if (inputs !== row.inputs) touched.set(row.id, inputs);
        }
      }
      await saveTouched();
      start = book.span.end;
    }
  }
  return [...changed].flatMap(([task, found]) =>
    [...found].map((span) => draft(pipeline, span, "heal", "all", { ...like, task: task.name }))
  );
}

/** Watches dated input files, and redoes the intervals whose files have landed late or changed. */
export const healing: ChoreMaker = (engine) => {
  // The stamps of the files that have been compared with the ledger, so that an idle look needs no database.
  const compared = new WeakMap<Task, Map<string, string>>();
  return {
    afterWork: true,
    async run() {
      if (engine.holds.has("clock")) return LOOK_EVERY_MS;
      for (const pipeline of engine.project.pipelines.values()) {
        if (pipeline.broken || engine.history.state(pipeline).paused) continue;
        const [tasks, spans, stamps] = [[] as Task[], new SpanSet(), new Map<Task, Map<string, string>>()];
        const recent = pipeline.grid.at(engine.clock.now() - pipeline.recheckDays * DAY_MS).start -
          pipeline.grid.nominalMs;
        for (const task of pipeline.tasks.values()) {
          const source = task.job.files?.source;
          if (!source?.pattern.dated || task.current) continue;
          const seen = stamps.set(task, new Map()).get(task)!;
          const since = source.archives.length ? -Infinity : recent;
          for (const { file, span } of source.dated(since)) {
            const covered = pipeline.grid.cover({ start: Math.max(since, span.start), end: span.end });
            if (compared.get(task)?.get(file.name) !== file.stamp) {
              // A pending cell is about to read the file, or is reading it. It is compared afterwards.
              if (engine.agenda.backlog.pending(task, covered)) continue;
              spans.add(covered);
              if (!tasks.includes(task)) tasks.push(task);
            }
            seen.set(file.name, file.stamp);
          }
        }
        await engine.submit(await healingRequests(engine, pipeline, tasks, spans));
        for (const [task, seen] of stamps) compared.set(task, seen);
      }
      return LOOK_EVERY_MS;
    },
  };
};
