import { longest } from "../../base/text.ts";
import { command, PIPELINE } from "../command.ts";
import { taskLine } from "../run-view.ts";
import { indent, paint, print, printJson } from "../terminal.ts";

export const logs = command({
  name: "logs",
  summary: "Show a run's attempts, with their SQL, errors and output.",
  args: [PIPELINE, { name: "TASK", optional: true }],
  options: { date: { value: "DATE", help: "Default: the newest run." } },
  reports: true,
  examples: ["canteen logs canteen", "canteen logs canteen validate --date 2026-10-16"],
  async run({ args: [pipeline, task], options: { date }, json, client }) {
    const attempts = await client.call("logs", { pipeline: pipeline!, task, date });
    if (json) return printJson(attempts);
    if (!attempts.length) return print(`${[pipeline, task, date].filter(Boolean).join(" ")} has no attempts.`);
    const width = longest(attempts.map(({ task }) => task));
    const shownSql = new Map<string, string>();
    for (const [label, own] of Map.groupBy(attempts, (attempt) => attempt.label)) {
      print(paint("bold", `${pipeline} ${label}`));
      for (const attempt of own) {
        print(paint("dim", attempt.started_at.replace(/\.\d+/, "")) + taskLine(attempt, width));
        if (attempt.sql && shownSql.get(attempt.task) !== attempt.sql) {
          print(paint("dim", indent(attempt.sql.trim(), 6)));
        }
        if (attempt.sql) shownSql.set(attempt.task, attempt.sql);
        if (attempt.log) print(attempt.log.trimEnd().replace(/^/gm, "      │ "));
      }
    }
  },
});
