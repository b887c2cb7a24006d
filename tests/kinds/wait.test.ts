import { deepStrictEqual as equal, match, rejects } from "node:assert";
import { Site, statuses } from "../support/site.ts";

const DAY = "2026-10-16";
const LEDGER = "select status, error_kind, duration_s from task_runs where task = 'sensor'";

/** A pipeline that falls due as soon as it is served. */
function waiting(keys: string) {
  return new Site({ "tasks/p.yaml": `schedule: "@daily"\nstart: ${DAY}\ntasks:\n  sensor: { ${keys} }` });
}

Deno.test("a file is ready once it has stopped changing, and the whole wait is one ledger row", async () => {
  await using site = waiting('wait: { file: "in/{ds}.csv", settle_s: 5 }, poll_s: 10');
  site.write({ [`in/${DAY}.csv.part`]: "" });
  await site.serve();
  await site.pass(25_000);
  site.write({ [`in/${DAY}.csv`]: "half" });
  // Its time lies in the future, which proves nothing: only watching it does.
  Deno.utimeSync(site.path(`in/${DAY}.csv`), new Date("2090-01-01"), new Date("2090-01-01"));
  await site.pass(7000);
  site.write({ [`in/${DAY}.csv`]: "half and the rest" });
  Deno.utimeSync(site.path(`in/${DAY}.csv`), new Date("2090-01-01"), new Date("2090-01-01"));
  await site.pass(20_000);
  equal(await site.rows(LEDGER), [["success", null, 40]]);
});

Deno.test("a 60 s sensor that is restarted at 40 s times out at 60 s, and is not retried", async () => {
  await using site = waiting("wait: { file: never.csv, poll_s: 7, timeout_s: 60 }");
  await site.serve();
  await site.pass(40_000);
  await site.stop();
  await site.serve();
  await site.pass(19_000);
  equal(await site.rows(LEDGER), [["running", null, null]]);
  await site.pass(1000);
  equal(await site.rows(LEDGER), [["failed", "sensor", 60]]);
  await site.pass(120_000);
  equal(await site.rows("select error from task_runs"), [["Waited 1 min for never.csv."]]);
});

Deno.test("with one worker, three sensors and the task that makes their file all finish", async () => {
  await using site = new Site({
    "canteen.yaml": "workers: 1",
    "sql/p/maker.sql": "select 1",
    "tasks/p.yaml": `tasks:
      a: &sensor { wait: { file: made.csv, poll_s: 1 } }
      b: *sensor
      c: *sensor
      maker: { export: made.csv }`,
  });
  equal(statuses((await site.run(DAY))[0]), { a: "success", b: "success", c: "success", maker: "success" });
});

Deno.test("a file sensor sees a file that its own pipeline, or another, has archived", async () => {
  await using site = new Site({
    [`in/${DAY}.csv`]: "n\n1\n",
    "tasks/p.yaml": `tasks:
      sensor: { wait: { file: "in/{ds}.csv" } }
      raw: { after: sensor, load: "in/{ds}.csv", columns: { n: integer } }
      put_away: { archive: old }`,
    "tasks/q.yaml": `tasks:
      landed: { wait: { file: "in/{ds}.csv" } }
      archived: { wait: { file: "old/in/{ds}.csv" } }`,
  });
  await site.run(DAY, { pipeline: "p" });
  equal(site.list("in"), []);
  equal((await site.run(DAY)).map(({ status }) => status), ["success", "success"]);
});

Deno.test("a query is waited for through a missing table, no rows, NULL and zero", async () => {
  await using site = waiting('wait: { sql: "select n from history where day = $ds" }, timeout_s: 600');
  await site.serve();
  const steps = ["create table history (day date, n decimal(4, 1))", `insert into history values ('${DAY}', null)`];
  for (const sql of [...steps, "update history set n = 0", "update history set n = 0.5"]) {
    await site.sql(sql);
    await site.pass(60_000);
  }
  equal(await site.rows(LEDGER), [["success", null, 240]]);
});

Deno.test("a query that is wrong, or gives text, fails at once", async () => {
  for (const sql of ["select no_such_column", "select 'false'"]) {
    await using site = waiting(`wait: { sql: "${sql}" }`);
    await site.run(DAY);
    equal(await site.rows(LEDGER), [["failed", "sql", 0]]);
  }
});

Deno.test("a URL is waited for through 404 and 503 with its Retry-After, and 401 fails at once", async () => {
  const replies = [{ status: 404 }, { status: 503, headers: { "retry-after": "100" } }, { status: 200 }, {
    status: 401,
  }];
  const seen = new Set<string>();
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url, headers }) => {
    seen.add(`${new URL(url).pathname} ${headers.get("x-key")}`);
    return new Response("", replies.shift());
  });
  await using site = waiting(`wait: { url: "http://127.0.0.1:${server.addr.port}/{ds}", headers: { x-key: k } }`);
  await site.run(DAY);
  await site.run(DAY);
  equal(await site.rows(`${LEDGER} order by id`), [["success", null, 160], ["failed", "http", 0]]);
  equal([...seen], [`/${DAY} k`]);
});

Deno.test("a sensor that is unclear or unlimited is refused when the project is checked", async () => {
  await using site = new Site({
    "tasks/p.yaml": `tasks:
      both: { wait: { file: a, sql: select 1 } }
      endless: { wait: { file: a, timeout_s: 0 } }
      spinning: { wait: { file: a }, poll_s: 0 }
      pasted: { wait: { sql: "select '{ds}' = 'x'" } }
      bare: { wait: { url: example.com } }`,
  });
  await rejects(site.call("check", {}), ({ message }: Error) => {
    match(message, /both needs exactly one[^]*timeout_s must be above 0[^]*poll_s must be above 0/);
    match(message, /pasted has a placeholder[^]*bare needs an http/);
    return true;
  });
});
