import { ANY_PIPELINE, command } from "../command.ts";
import { follow, PARAM_OPTION, parseParams } from "../follow.ts";

export const run = command({
  name: "run",
  summary: "Run one date. A failed run resumes, and any other runs in full.",
  args: [ANY_PIPELINE],
  options: {
    date: { value: "DATE", help: "2026-10-16, yesterday or 2026-10-16T13:00. Default: the latest that has ended." },
    task: { value: "TASK", help: "Run this task and what follows it." },
    force: { help: "Run in full, tasks that are not idempotent too." },
    param: PARAM_OPTION,
  },
  reports: true,
  examples: [
    "canteen run",
    "canteen run canteen --date 2026-10-16",
    "canteen run canteen --date yesterday --task validate",
  ],
  run({ args: [pipeline], options: { date, task, force, param }, json, client }) {
    return follow(client, "run", { pipeline, date, task, force, params: parseParams(param) }, { json });
  },
});
