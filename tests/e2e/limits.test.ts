import { deepStrictEqual as equal, doesNotMatch, match, ok } from "node:assert";
import { MAX_TASKS_PER_PIPELINE, MAX_TEXT_BYTES } from "../../engine/base/limits.ts";
import { type Files, Folder } from "../support/folder.ts";
import { Process } from "../support/program.ts";
import { until } from "../support/site.ts";

const QUERY = { "sql/p/t.sql": "select 1 as n" };
const LITTLE_MEMORY_KB = 350_000;

/** Runs the program, and fails if it was seen to take much memory. */
async function inLittleMemory(dir: string, args: string[], limitKb = LITTLE_MEMORY_KB) {
  const program = new Process(dir, args);
  let peak = 0;
  await until(async () => {
    const status = await Deno.readTextFile(`/proc/${program.child.pid}/status`).catch(() => "");
    const seen = /VmHWM:\s*(\d+)/.exec(status);
    peak = Math.max(peak, Number(seen?.[1] ?? 0));
    return !status;
  });
  ok(peak > 0 && peak < limitKb, `${peak} kB`);
  return await program.exited;
}

function chain(length: number): Files {
  const tasks = Array.from({ length }, (_, i) => `  t${i}: { command: "true", ${i ? `after: [t${i - 1}]` : ""} }\n`);
  return { "tasks/p.yaml": `tasks:\n${tasks.join("")}` };
}

function bomb(level: (below: string) => string): string {
  const levels = Array.from({ length: 30 }, (_, i) => `l${i + 1}: &l${i + 1} ${level(`*l${i}`)}\n`);
  return `l0: &l0 { a: b }\n${levels.join("")}`;
}

const REFUSED: Record<string, [files: Files, cause: RegExp, command?: string[]]> = {
  "a YAML file past 1 MiB": [{ "tasks/p.yaml": "#".repeat(MAX_TEXT_BYTES + 1) }, /tasks\/p.yaml.*limit is 1 MiB/],
  "a SQL file past 1 MiB": [{ "sql/p/t.sql": "select 1".padEnd(MAX_TEXT_BYTES + 1) }, /t.sql.*limit is 1 MiB/],
  "a pipeline of 5,001 tasks": [chain(MAX_TASKS_PER_PIPELINE + 1), /5,000/],
  "a backfill of 100,001 intervals": [
    { ...QUERY, "tasks/p.yaml": "interval: 1m" },
    /100,000/,
    ["backfill", "--from", "2025-01-01T00:00", "--to", "2025-03-11T10:40"],
  ],
  "a backfill of fifty years of minutes": [
    { ...QUERY, "tasks/p.yaml": "interval: 1m" },
    /100,000/,
    ["backfill", "--from", "1975-01-01", "--to", "2025-01-01"],
  ],
  "an alias bomb": [{ "tasks/p.yaml": bomb((below) => `[${Array(9).fill(below)}]`) }, /p.yaml.*alias/i],
  "an alias bomb of merge keys": [
    { "tasks/p.yaml": bomb((below) => `{ <<: [${Array(9).fill(below)}] }`) },
    /p.yaml.*alias/i,
  ],
  "an alias of itself": [{ "tasks/p.yaml": "tasks: &a { t: { command: &b [*b], after: *a } }" }, /p.yaml/],
  "deeply nested YAML": [
    { "tasks/p.yaml": `params: ${"[".repeat(400_000)}${"]".repeat(400_000)}` },
    /p.yaml.*(nest|deep)/,
  ],
  "deeply nested SQL": [
    { "sql/p/t.sql": `select ${"(".repeat(400_000)}1${")".repeat(400_000)}` },
    /t.sql.*does not parse/,
  ],
  "deeply nested subqueries": [{ "sql/p/t.sql": `${"from (".repeat(2000)}select 1${")".repeat(2000)}` }, /t.sql/],
};

for (const [what, [files, cause, command = ["check"]]] of Object.entries(REFUSED)) {
  Deno.test(`${what} is refused by name, in little memory`, async () => {
    using project = new Folder(files);
    const { code, stdout, stderr } = await inLittleMemory(project.dir, command);
    equal(code, 2, stderr.slice(0, 500));
    match(stdout + stderr, cause);
    doesNotMatch(stderr, /^\s+at /m);
  });
}

// It is within every limit, so it is parsed to the end before its depth is known.
Deno.test("a sum of 400,000 terms is refused within 512 MB", async () => {
  using project = new Folder({ "sql/p/t.sql": `select 1${"+1".repeat(400_000)}` });
  const { code, stderr } = await inLittleMemory(project.dir, ["check"], 500_000);
  equal(code, 2);
  match(stderr, /t.sql.*depth/);
});

Deno.test("files of exactly 1 MiB and a chain of 5,000 tasks are accepted", async () => {
  using project = new Folder({
    ...chain(MAX_TASKS_PER_PIPELINE),
    "tasks/q.yaml": "#".repeat(MAX_TEXT_BYTES),
    "sql/q/t.sql": "select 1 as n".padEnd(MAX_TEXT_BYTES),
  });
  const { code, stdout, stderr } = await inLittleMemory(project.dir, ["check", "--json"]);
  equal(code, 0, stderr);
  equal(JSON.parse(stdout).pipelines[0].tasks.at(-1).after, ["t4998"]);
});
