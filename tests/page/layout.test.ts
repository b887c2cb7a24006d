import { deepStrictEqual, equal, notEqual, ok } from "node:assert/strict";
import * as fc from "fast-check";
import { drawingAround } from "../../engine/page/graph-layout.ts";
import { Timeline } from "../../engine/page/timeline.ts";
import { Site } from "../support/site.ts";
import { manyTasks, SHOP } from "./shop.ts";

async function taskOf(site: Site, pipeline: string, name: string) {
  return (await site.engine()).project.pipelines.get(pipeline)!.tasks.get(name)!;
}

Deno.test("a graph flows from left to right, takes in what it reads of other pipelines, and is laid out once per edit", async () => {
  await using site = new Site({ ...SHOP, "tasks/r.yaml": "interval: day", "sql/r/a.sql": "from run.totals" });
  const draw = async () => drawingAround(await taskOf(site, "r", "a"), 40);
  const labels = async () => (await draw()).boxes.toSorted((a, b) => a.x - b.x).map(({ label }) => label);
  const first = await draw();
  deepStrictEqual(await labels(), ["shop.totals", "a"]);
  equal(await draw(), first);
  site.write({ "sql/r/b.sql": "from run.a" });
  await site.call("check", {});
  notEqual(await draw(), first);
  deepStrictEqual(await labels(), ["shop.totals", "a", "b"]);
});

Deno.test("of a large graph, the part nearest to a task is drawn, and boxes count the neighbours left out", async () => {
  await using site = new Site(manyTasks(100, (i) => [i - 1]));
  const { boxes, whole } = await drawingAround(await taskOf(site, "big", "t50"), 5);
  deepStrictEqual(Object.fromEntries(boxes.map(({ label, hidden }) => [label, hidden])), {
    t48: 1,
    t49: 0,
    t50: 0,
    t51: 0,
    t52: 1,
  });
  equal(whole, false);
});

Deno.test("a graph that is too tangled to lay out quickly is drawn in part", async () => {
  // A chain, and as many tasks again that each read its end and a source of their own.
  await using site = new Site(manyTasks(180, (i) => i < 60 ? [i - 1] : i < 120 ? [] : [59, i - 60]));
  const { boxes, whole } = await drawingAround(await taskOf(site, "big", "t0"), 300);
  ok(!whole && boxes.length > 40);
});

Deno.test("a rerun hours later takes as much of the Gantt chart as the first run", () => {
  const spans = [{ start: 0, end: 2_000 }, { start: 9_000_000, end: 9_002_000 }];
  const timeline = new Timeline(spans);
  deepStrictEqual(spans.map((span) => Math.floor(timeline.place(span).width)), [48, 48]);
});

Deno.test("bars stay inside the Gantt chart and in the order of time", () => {
  const span = fc.tuple(fc.nat(10_000_000), fc.nat(5_000)).map(([start, length]) => ({ start, end: start + length }));
  fc.assert(
    fc.property(fc.array(span), (spans) => {
      const timeline = new Timeline(spans);
      const bars = spans.toSorted((a, b) => a.start - b.start).map((span) => timeline.place(span));
      return bars.every(({ left, width }, i) =>
        left >= (bars[i - 1]?.left ?? 0) && width >= 0 && left + width < 100.001
      );
    }),
    { seed: 1 },
  );
});
