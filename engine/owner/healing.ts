import type { Task } from "../project/model.ts";
import { DAY_MS } from "../time/clock.ts";
import { SpanSet } from "../time/span-set.ts";
import { healingRequests, type Look } from "./changed-files.ts";
import type { ChoreMaker } from "./chore.ts";

const LOOK_EVERY_MS = 5_000;

/** Watches dated input files, and redoes the intervals whose files have landed late or changed. */
export const healing: ChoreMaker = (engine) => {
  // The stamps of the files that have been compared with the ledger, so that an idle look needs no database.
  let compared = new Map<Task, Map<string, string>>();
  return {
    afterWork: true,
    async run() {
      if (engine.holds.has("clock")) return LOOK_EVERY_MS;
      const looks: Look[] = [];
      const seen: typeof compared = new Map();
      for (const task of engine.project.tasks) {
        const { pipeline, job } = task;
        const { grid } = pipeline;
        const source = job.files?.source;
        if (!source?.pattern.dated || task.current || pipeline.broken || engine.history.state(pipeline).paused) {
          continue;
        }
        const recent = grid.before(grid.at(engine.clock.now() - pipeline.recheckDays * DAY_MS)).start;
        const since = source.archives.length ? -Infinity : recent;
        const [stamps, spans] = [new Map<string, string>(), new SpanSet()];
        for (const { file, span } of source.dated(since)) {
          if (compared.get(task)?.get(file.name) !== file.stamp) {
            const covered = grid.cover({ start: Math.max(since, span.start), end: span.end });
            // A pending cell is about to read the file, or is reading it. It is compared afterwards.
            if (engine.agenda.backlog.pending(task, covered)) continue;
            spans.add(covered);
          }
          stamps.set(file.name, file.stamp);
        }
        seen.set(task, stamps);
        for (const span of spans) looks.push({ task, span });
      }
      await engine.submit(await healingRequests(engine, looks));
      compared = seen;
      return LOOK_EVERY_MS;
    },
  };
};
