import type { Pipeline } from "../project/model.ts";
import type { Session } from "../store/session.ts";
import type { PipelineState } from "../store/tables.ts";
import { type Interval, overlaps } from "../time/grid.ts";
import { Book } from "./book.ts";
import { advance, deadlineOf } from "./timetable.ts";
import { RECENT_MS } from "./trouble.ts";

/** Of a frequent pipeline, only this many of the newest intervals are looked at. */
const MAX_INTERVALS = 200;

/** The recent runs that are unfinished past their deadline, newest first. A run that has failed for good is finished. */
export async function lateRuns(
  db: Session,
  pipeline: Pipeline,
  state: PipelineState,
  now: number,
): Promise<Interval[]> {
  const { grid, name } = pipeline;
  if (!pipeline.deadline || state.first_seen === null) return [];
  const due = advance(pipeline, state, now).state;
  const first = Math.max(pipeline.start ?? due.start ?? -Infinity, now - RECENT_MS - grid.nominalMs);
  const candidates: Interval[] = [];
  let interval = grid.at(Math.min(due.due_through ?? Infinity, grid.at(now).start, pipeline.end ?? Infinity) - 1);
  for (let n = 0; n < MAX_INTERVALS && interval.end > first; n++, interval = grid.before(interval)) {
    const deadline = deadlineOf(pipeline, interval)!;
    // Installing a pipeline after its deadline is not an incident.
    if (deadline > now || (pipeline.start === undefined && deadline < state.first_seen)) continue;
    candidates.push(interval);
    if (!pipeline.catchup) break;
  }
  if (!candidates.length) return [];

  const span = { start: candidates.at(-1)!.start, end: candidates[0]!.end };
  const book = await Book.load(db, pipeline, span);
  const requests = await db.tables.selectFrom("_canteen.requests").selectAll().where("pipeline", "=", name).where(
    "redo",
    "!=",
    "changed",
  )
    .where("state", "!=", "closed").where("start", "<", span.end).where("end", ">", span.start).execute();
  return candidates.filter((interval) => {
    const states = requests.filter((request) => overlaps(request, interval)).map(({ state }) => state);
    const cells = [...pipeline.tasks.values()].map((task) => book.cell(task, interval));
    const finished = cells.map((cell) => {
      const row = cell?.success && !cell.success.partial ? cell.success : cell?.last;
      return !!row && !row.partial && row.status !== "running" && row.not_before === null;
    });
    if (finished.every(Boolean)) return false;
    if (states.includes("open") || states.includes("parked")) return true;
    // With nothing open, tasks without a row beside finished ones were added since.
    const begun = cells.some((cell, i) => finished[i] && cell!.last.interval_start === interval.start);
    return !states.includes("cancelled") && (!begun || cells.some((cell, i) => cell && !finished[i]));
  });
}
