import { deepStrictEqual as equal, match } from "node:assert";
import { Broker } from "../support/broker.ts";
import { Folder } from "../support/folder.ts";
import { canteen, canteenJson, testWith } from "../support/program.ts";
import { serve } from "../support/serve.ts";
import { until } from "../support/site.ts";

function project({ url }: Broker) {
  return new Folder({
    "tasks/p.yaml": `triggers: { mqtt: { url: "${url}", topic: orders } }`,
    "sql/p/a.sql": "select 1 as n",
  });
}

const RUNS = ["sql", "select run_date::varchar as date from task_runs where status = 'success' order by 1"];

testWith(["mosquitto"], "a message published while canteen is down is run when it returns", async () => {
  await using broker = await new Broker().start();
  using folder = project(broker);
  await using first = await serve(folder.dir);
  await until(() => broker.subscribed);
  await first.kill("SIGKILL");
  const message = { date: "2025-03-01", id: "a" };
  await broker.publish("orders", message, message);

  await using second = await serve(folder.dir);
  await until(() => broker.acknowledged === 2 && second.stderr.includes("p 2025-03-01"));
  equal((await second.kill("SIGTERM")).code, 0);
  equal(await canteenJson(folder.dir, RUNS), [{ date: "2025-03-01" }]);
});

testWith(
  ["mosquitto"],
  "tick takes all that the broker has queued and leaves, and leaves too if it is down",
  async () => {
    await using broker = await new Broker().start();
    using folder = project(broker);
    equal(await canteenJson(folder.dir, ["tick"]), { runs: [] });
    // More than mosquitto has in flight at once.
    const days = Array.from(
      { length: 45 },
      (_, i) => ({ date: new Date(Date.UTC(2025, 0, i + 1)).toJSON().slice(0, 10) }),
    );
    await broker.publish("orders", ...days);
    equal((await canteenJson(folder.dir, ["tick"])).runs.length, days.length);
    equal([await canteenJson(folder.dir, RUNS), broker.acknowledged], [days, days.length]);

    await broker.stop();
    match((await canteen(folder.dir, ["tick"])).stderr, /p cannot hear its MQTT broker/);
  },
);
