import { deepStrictEqual as equal, doesNotMatch, match } from "node:assert";
import { Site } from "../support/site.ts";

const DAY = "2026-10-16";

function commanding(command: string | (string | number)[], keys = "") {
  return new Site({ "tasks/p.yaml": `tasks:\n  job: { command: ${JSON.stringify(command)}, ${keys} }` });
}

function logOf(site: Site) {
  return site.list("data/logs").map((name) => site.read(`data/logs/${name}`)).join("");
}

Deno.test("a command runs in the project's folder, and is told its interval and the project's variables", async () => {
  await using site = commanding("echo $(pwd) {ds} $CANTEEN_DS $CANTEEN_INTERVAL_START $CANTEEN_INTERVAL_END $SHOP");
  site.write({ ".env": "SHOP=north" });
  await site.run(DAY);
  equal(logOf(site), `${site.dir} ${DAY} ${DAY} ${DAY}T00:00:00Z 2026-10-17T00:00:00Z north\n`);
});

Deno.test("a variable's value is never read as shell syntax, and braces reach the program", async () => {
  for (const command of [`echo "\${X}" 5 | awk '{print}' > out`, ["sh", "-c", 'echo "$0" $1 > out', "${X}", 5]]) {
    await using site = commanding(command);
    site.env.X = "$(touch ran); {ds}";
    await site.run(DAY);
    equal([site.read("out"), site.list().includes("ran")], ["$(touch ran); {ds} 5\n", false]);
  }
});

Deno.test("a failure shows the end of the output without secrets, and is retried only if idempotent", async () => {
  for (const [keys, attempts] of [["", 1], ["idempotent: true", 3]] as const) {
    await using site = commanding("echo bad key ${API_KEY} >&2; exit 4", keys);
    site.env.API_KEY = "key-of-the-command";
    const task = (await site.run(DAY))[0]!.tasks[0]!;
    equal([task.attempts, task.error], [attempts, "The command exited with status 4:\n  bad key ***"]);
    match(logOf(site), /bad key/);
    doesNotMatch(logOf(site), /key-of-the-command/);
  }
});

Deno.test("a command that has succeeded runs again only when forced", async () => {
  await using site = commanding("echo ran >> out");
  await site.run(DAY);
  await site.run(DAY);
  equal(site.read("out"), "ran\n");
  await site.run(DAY, { force: true });
  equal(site.read("out"), "ran\nran\n");
});
