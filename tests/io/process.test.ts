import { deepStrictEqual as equal, match, rejects } from "node:assert";
import { type ProcessOptions, runProcess } from "../../engine/io/process.ts";
import { isAlive } from "../support/processes.ts";
import { until } from "../support/site.ts";

function start(command: string | string[], options: Partial<ProcessOptions> = {}) {
  const stop = new AbortController();
  const seen = { output: "" };
  const exit = runProcess(command, {
    cwd: "/",
    env: { PATH: Deno.env.get("PATH")! },
    signal: stop.signal,
    output: (text) => seen.output += text,
    ...options,
  });
  return { exit, seen, stop };
}

Deno.test("arguments reach the program as they are", async () => {
  const { exit, seen } = start(["printf", "%s|", "a b", "$HOME", "; echo 'x'", ""]);
  equal((await exit).success, true);
  equal(seen.output, "a b|$HOME|; echo 'x'||");
});

Deno.test("input is passed whole, and need not be read", async () => {
  const stdin = "é\n".repeat(200_000);
  const { exit, seen } = start(["cat"], { stdin });
  await exit;
  equal(seen.output === stdin, true);
  equal((await start(["true"], { stdin }).exit).success, true);
});

Deno.test("a failure is described with the last lines of both outputs", async () => {
  const { description } = await start("seq 50; echo oops >&2; exit 3").exit;
  match(description, /^exited with status 3:\n {2}42\n[^]* {2}50\n {2}oops$/);
  match((await start(["no-such-program"]).exit).description, /status 127:\n.*no-such-program/);
  equal((await start("kill -9 $$").exit).description, "was killed by SIGKILL.");
});

Deno.test("an abort lets a command clean up", async () => {
  const { exit, seen, stop } = start("trap 'echo tidied; exit' TERM; echo ready; while :; do sleep 0.05; done");
  await until(() => seen.output);
  stop.abort(new Error("stop"));
  await rejects(exit, /stop/);
  match(seen.output, /tidied/);
});

Deno.test("what a command leaves running in its group ends with it", async () => {
  const { exit, seen } = start("sleep 600 & echo $!");
  equal((await exit).success, true);
  equal(isAlive(seen.output), false);
});

Deno.test("a process that leaves the group and holds the pipe is not waited for", async () => {
  const { exit, seen } = start("{ setsid sh -c 'echo $$; exec sleep 600 >&2' & } | head -n 1");
  equal((await exit).success, true);
  equal(isAlive(seen.output), true);
  Deno.kill(Number(seen.output), "SIGKILL");
});
