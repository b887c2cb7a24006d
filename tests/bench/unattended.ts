import { deepStrictEqual as equal } from "node:assert";
import { DAY_MS, HOUR_MS, iso } from "../../engine/time/clock.ts";
import { Folder } from "../support/folder.ts";
import { canteenJson, PROGRAM } from "../support/program.ts";
import { serve } from "../support/serve.ts";
import { compare, cost, duckdb, report, time } from "./measure.ts";
import { canteenProject, dates, SIX_TASKS, writeInputs } from "./workload.ts";

/** A project of the six tasks under several names, with all that is due already run. */
async function pipelines(count: number, keys: object, lastDay: number): Promise<Folder> {
  const folder = new Folder();
  await writeInputs(folder.path("data/landing"), dates(9, iso(lastDay).slice(0, 10)), 1000);
  for (let n = 0; n < count; n++) {
    const steps = SIX_TASKS.map((step) => ({
      ...step,
      name: step.columns ? step.name : `${step.name}_${n}`,
      query: step.query?.replace(/run\.(\w+)/g, `run.$1_${n}`),
    }));
    folder.write(canteenProject(steps, "data/landing", `p${n}`, keys));
    const yaml = JSON.parse(folder.read(`tasks/p${n}.yaml`));
    for (const [name, task] of Object.entries<object>(yaml.tasks)) {
      yaml.tasks[name] = { ...task, into: `${name}_${n}`, write: "partition" };
    }
    folder.write({ [`tasks/p${n}.yaml`]: JSON.stringify(yaml, null, 1) });
  }
  const { runs } = await canteenJson(folder.dir, ["tick"]);
  equal(new Set(runs.map(({ status }) => status)), new Set(["success"]));
  return folder;
}

/** Twenty daily pipelines with a week of history, whose files are watched. */
export function twentyPipelines(): Promise<Folder> {
  return pipelines(
    20,
    { schedule: "@daily", deadline: "08:00", start: iso(Date.now() - 7 * DAY_MS).slice(0, 10) },
    Date.now(),
  );
}

export async function idle(folder: Folder) {
  await using server = await serve(folder.dir);
  const proc = (name: string) => Deno.readTextFileSync(`/proc/${server.child.pid}/${name}`);
  const cpuSeconds = () =>
    [...Deno.readDirSync(`/proc/${server.child.pid}/task`)].reduce(
      (sum, { name }) => sum + Number(proc(`task/${name}/schedstat`).split(" ")[0]) / 1e9,
      0,
    );
  const wait = (seconds: number) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  await wait(30);
  const before = cpuSeconds();
  await wait(60);
  const [cpu, mib] = [cpuSeconds() - before, Number(/VmRSS:\s+(\d+)/.exec(proc("status"))![1]) / 1024];
  equal((await server.json("/status")).ok, true);
  report("Idle `serve`, 20 pipelines", `${Math.round(mib)} MiB, ${cpu.toFixed(3)} CPU s a minute`, "");
}

/** Four hourly pipelines whose real last run is copied back in time until the ledger has this many rows. */
async function ledgerOf(rows: number): Promise<Folder> {
  const hour = Math.floor(Date.now() / HOUR_MS) * HOUR_MS;
  const folder = await pipelines(4, { schedule: "@hourly", end: iso(hour - HOUR_MS), recheck_days: 1 }, hour);
  const hours = Math.ceil(rows / 24);
  const back = (column: string) => `${column} - to_hours(n) as ${column}`;
  await duckdb(
    folder.path("data/canteen.duckdb"),
    `
    create temporary table last as from task_runs;
    delete from task_runs;
    insert into task_runs select last.* replace (
      ${
      ["interval_start", "interval_end", "started_at", "finished_at"].map(back)
    }, (interval_start - to_hours(n))::date as run_date,
      id + (${hours} - n) * 100 as id, if(n, null, inputs) as inputs, duration_s * (0.5 + random()) as duration_s
    ) from last, range(${hours}) r(n) order by id + (${hours} - n) * 100`,
  );
  return folder;
}

export async function bigLedger() {
  using small = await ledgerOf(1_000);
  using large = await ledgerOf(1_000_000);
  const both = async (name: string, rounds: number, measure: (folder: Folder) => ReturnType<typeof cost>) => {
    const { few, many } = await compare(rounds, { few: () => measure(small), many: () => measure(large) });
    report(
      `${name}, 1,000,000 ledger rows`,
      time(many.seconds),
      `${time(few.seconds)} with 1,000`,
      many.seconds / few.seconds,
    );
  };
  equal((await canteenJson(large.dir, ["plan"])).runs, []);
  equal((await canteenJson(large.dir, ["health"])).length, 24);
  for (const command of ["status", "plan", "health", "tick"]) {
    await both(`\`${command}\``, 9, (folder) => cost([...PROGRAM, command], folder.dir));
  }

  await using one = await serve(small.dir);
  await using two = await serve(large.dir);
  const { label } = (await one.json("/status")).pipelines[0].last_run;
  const paths = {
    "`/status`": "/status",
    "Overview page": "/",
    "Pipeline page": "/pipelines/p0",
    "Run page": `/pipelines/p0/runs/${label}`,
    "Health page": "/health",
  };
  for (const [name, path] of Object.entries(paths)) {
    await both(name, 21, async (folder) => {
      const began = performance.now();
      const response = await (folder === small ? one : two).get(path);
      await response.text();
      equal(response.status, 200);
      return { seconds: (performance.now() - began) / 1000, mib: 0 };
    });
  }
}
