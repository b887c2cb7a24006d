import type { Progress } from "../api/call.ts";
import type { Input } from "../api/operations.ts";
import { UserError } from "../base/errors.ts";
import { count, duration, thousands } from "../base/text.ts";
import type { RunReport } from "../plan/run-report.ts";
import { type Client, GRACE_MS } from "./client.ts";
import { progressBar, runLine, tally, taskLine, waitLine, wasActive } from "./run-view.ts";
import { notice, paint, print, printJson, setFooter } from "./terminal.ts";

export const PARAM_OPTION = {
  value: "NAME=VALUE",
  repeated: true,
  help: "Override one of the pipeline's params.",
} as const;

export function parseParams(pairs: string[] = []): Record<string, string> {
  return Object.fromEntries(pairs.map((pair) => {
    const at = pair.indexOf("=");
    if (at < 1) throw new UserError(`--param needs NAME=VALUE, not "${pair}".`);
    return [pair.slice(0, at), pair.slice(at + 1)];
  }));
}

/** Shows the runs of one command as they end, and keeps what its closing words need. */
class Display {
  /** Whole reports are kept only for JSON, and otherwise only statuses, so a long backfill stays small. */
  readonly runs = new Map<string, RunReport | Pick<RunReport, "status" | "pipeline" | "label">>();
  untouched = 0;
  /** The runs that `run` was asked for and left alone, because none of their tasks may be repeated. */
  readonly kept = new Map<string, RunReport>();
  readonly began = performance.now();
  readonly #shown = new Set<number>();
  #heading = "";
  #live?: string;

  constructor(readonly command: "run" | "backfill" | "tick", readonly json: boolean, readonly quiet: boolean) {}

  get elapsedS(): number {
    return (performance.now() - this.began) / 1000;
  }

  #head(pipeline: string, label: string): void {
    if (this.#heading !== `${pipeline} ${label}`) print(paint("bold", this.#heading = `${pipeline} ${label}`));
  }

  show(progress: Progress): void {
    if (progress.type === "progress" && this.command === "backfill") {
      setFooter(progressBar(progress.done, this.elapsedS));
    }
    if (progress.type === "run") this.#ended(progress.run, progress.since);
    if (progress.type !== "row") return;
    const { row, label, width } = progress;
    const waiting = waitLine(progress);
    if (waiting && !this.quiet) notice(waiting);
    if (this.json || this.command !== "run" || row.not_before !== null || row.status === "running") return;
    // One run is shown as it goes. Others that run beside it are shown whole when they end.
    if ((this.#live ??= `${row.dag} ${label}`) !== `${row.dag} ${label}`) return;
    this.#head(row.dag, label);
    this.#shown.add(row.id);
    print(taskLine(row, width));
  }

  #ended(run: RunReport, since: number): void {
    const key = `${run.pipeline} ${run.interval_start}`;
    if (!wasActive(run, since)) {
      if (run.status === "success" && !this.runs.has(key)) this.untouched++;
      if (run.status === "success" && this.command === "run") this.kept.set(key, run);
      return;
    }
    const { status, pipeline, label } = run;
    this.runs.set(key, this.json ? run : { status, pipeline, label });
    if (this.json || (this.quiet && status !== "failed")) return;
    if (this.command !== "run") return (this.quiet ? notice : print)(runLine(run));
    this.#head(pipeline, label);
    const width = run.tasks.reduce((width, { task }) => Math.max(width, task.length), 0);
    for (const task of run.tasks) if (!this.#shown.delete(task.id)) print(taskLine(task, width, task.id < since));
    if (this.#live === this.#heading) this.#live = undefined;
    print(`${tally(run)} in ${duration(this.elapsedS)}`);
  }

  summary(): string | undefined {
    const runs = [...this.runs.values()];
    const failed = runs.filter(({ status }) => status === "failed");
    const hint = failed[0] &&
      paint("dim", `For the cause and the fix: canteen why ${failed[0].pipeline} --date ${failed[0].label}`);
    if (this.command === "run" && runs.length === 1) return hint;
    const done = this.untouched && this.command === "backfill"
      ? `${count(this.untouched, "run")} had already succeeded`
      : "";
    if (!runs.length && this.kept.size) {
      return "Nothing to do: it has succeeded, and a task that is not idempotent runs again only with --force.";
    }
    if (!runs.length) return this.command === "tick" ? "Nothing is due." : `Nothing to do${done && `: ${done}`}.`;
    const ok = runs.filter(({ status }) => status === "success" || status === "partial").length;
    const failures = failed.length ? `, ${failed.length} failed` : "";
    const score = `${thousands(ok)} of ${count(runs.length, "run")} ok${failures}`;
    const line = `${score} in ${duration(this.elapsedS)}${done && `; ${done}`}`;
    return hint ? `${line}\n${hint}` : line;
  }
}

/** Calls back at SIGINT and SIGTERM until the result is disposed of. */
export function onSignals(handler: (signal: "SIGINT" | "SIGTERM") => void): Disposable {
  const listeners = (["SIGINT", "SIGTERM"] as const).map((signal) => [signal, () => handler(signal)] as const);
  for (const [signal, listener] of listeners) Deno.addSignalListener(signal, listener);
  return {
    [Symbol.dispose]: () => listeners.forEach(([signal, listener]) => Deno.removeSignalListener(signal, listener)),
  };
}

/** Runs `run`, `backfill` or `tick` to its end, and gives the exit code. Ctrl-C cancels an order; SIGTERM leaves it to be resumed. */
export async function follow<Name extends Display["command"]>(
  client: Client,
  name: Name,
  input: Input<Name>,
  { json = false, quiet = false },
): Promise<number> {
  const key = name === "tick" ? undefined : `command:${crypto.randomUUID()}`;
  const display = new Display(name, json, quiet);
  if (!json && name === "run" && Deno.stdout.isTerminal() && Deno.stderr.isTerminal()) {
    // The run's own lines, on the same screen, already give a failure's cause and its fix.
    const { log } = client;
    client.log = (level, message) => log(level, message.replace(/^(Alert \(failed\).*)\n[^]*/, "$1"));
  }
  const stopped = Promise.withResolvers<undefined>();
  let interrupts = 0;
  using _signals = onSignals((signal) => {
    if (signal === "SIGINT" && key && !interrupts++) client.call("cancel", { key }).catch(() => {});
    else client.close(GRACE_MS).finally(() => stopped.resolve(undefined));
  });
  const call = client.call(name, { ...input as object, key } as Input<Name>, {
    onProgress: (progress) => display.show(progress),
  });
  const result = await Promise.race([
    call.catch((error) => client.closed ? undefined : Promise.reject(error)),
    stopped.promise,
  ]);
  setFooter("");

  const runs = [...(display.runs.size ? display.runs : display.kept).values()];
  if (json) {
    const statusOf = ({ status }: RunReport) =>
      status === "failed" || status === "cancelled"
        ? status
        : status === "waiting"
        ? status
        : result?.cancelled && status === "partial"
        ? "cancelled"
        : "success";
    const ordered = (runs as RunReport[]).sort((a, b) =>
      a.interval_start < b.interval_start ? -1 : a.interval_start > b.interval_start ? 1 : 0
    );
    printJson({ runs: ordered.map((run) => ({ ...run, status: statusOf(run) })) });
  } else if (!quiet && result && !result.cancelled) {
    const summary = display.summary();
    if (summary) print(summary);
  }
  if (!result) {
    notice("Stopped. What was left is resumed by the same command, by canteen tick or by canteen serve.");
    return name === "tick" ? 0 : 1;
  }
  if (result.cancelled) notice("Cancelled.");
  if (result.problems.length && !quiet) notice(`Not everything could run:\n${result.problems.join("\n")}`);
  return result.cancelled || result.problems.length ||
      runs.some(({ status }) => status === "failed" || status === "cancelled")
    ? 1
    : 0;
}
