import { deepStrictEqual as equal } from "node:assert";
import { MINUTE_MS } from "../../engine/time/clock.ts";
import { Receiver } from "../support/receiver.ts";
import { Site, until } from "../support/site.ts";
import { breakIt, countUses, DAILY, FRAGILE, mendIt, stillTick } from "./support.ts";

async function watched(monitor: Receiver, keys = "") {
  const site = new Site({
    "tasks/p.yaml": DAILY + keys,
    "sql/p/t.sql": FRAGILE,
    "canteen.yaml": `heartbeat: ${monitor.url}/beat`,
  });
  await mendIt(site);
  return site;
}

Deno.test("a tick beats at its end, unless a run stands failed or a pipeline is broken; a run by hand never does", async () => {
  await using monitor = new Receiver();
  await using site = await watched(monitor);
  const beats = async (now?: string) => (await stillTick(site, now), monitor.paths.splice(0));
  equal([await beats(), await beats()], [["/beat"], ["/beat"]]);
  await breakIt(site);
  equal([await beats("2026-10-18T03:00:00Z"), await beats()], [[], []]);
  await mendIt(site);
  await site.run("2026-10-17");
  equal(await beats(), ["/beat"]);
  site.write({ "sql/q/u.sql": "selec" });
  equal(await beats(), []);
});

Deno.test("serve beats every minute without the database, and stops at a missed deadline", async () => {
  await using monitor = new Receiver();
  await using site = await watched(monitor, 'deadline: "08:00"');
  await site.serve();
  await site.pass(MINUTE_MS, MINUTE_MS);
  const counter = await countUses(site);
  for (let beats = 1; beats <= 3; beats++) {
    await until(() => monitor.paths.length === beats);
    if (beats < 3) await site.pass(MINUTE_MS, MINUTE_MS);
  }
  equal(counter.uses, 0);

  await site.call("pause", { paused: true });
  await site.rest();
  site.clock.jumpTo("2026-10-18T08:00:00Z");
  await site.pass(3 * MINUTE_MS, MINUTE_MS);
  await site.stop();
  equal(monitor.paths.length, 3);
});
