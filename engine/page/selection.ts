import type { RunReport } from "../plan/run-report.ts";
import type { Pipeline } from "../project/model.ts";
import { PAGE_SIZE } from "./parts/pager.tsx";

/** Reading a cell from the ledger costs the same whether or not it is shown. */
const MAX_CELLS = 6_000;

/** How many runs of a pipeline to read for one page: those wanted, or fewer if it has very many tasks. */
export function runsToShow({ tasks }: Pipeline, wanted: number): number {
  return Math.max(2, Math.min(wanted, Math.floor(MAX_CELLS / tasks.size)));
}

/** A pipeline's tasks in the order of the graph. If they fill several pages, those that failed in these runs come first. */
export function tasksToShow({ tasks }: Pipeline, runs: RunReport[]): string[] {
  const failed = tasks.size <= PAGE_SIZE
    ? []
    : runs.toReversed().flatMap((run) => run.tasks.filter(({ status }) => status === "failed").map(({ task }) => task));
  return [...new Set([...failed, ...tasks.keys()])];
}
