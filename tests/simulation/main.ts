import { parseArgs } from "node:util";
import { simulate } from "./simulate.ts";

const { values } = parseArgs({
  args: Deno.args,
  options: { seed: { type: "string" }, from: { type: "string" }, count: { type: "string" } },
});
const from = Number(values.seed ?? values.from ?? 1);
const count = values.seed ? 1 : Number(values.count ?? 2000);
let failed = 0;
for (let seed = from; seed < from + count; seed++) {
  await simulate(seed, { keep: !!values.seed }).catch((error) => {
    failed++;
    console.error(`${error.message}\n`);
  });
  if (seed % 100 === 0) console.error(`seed ${seed}`);
}
console.log(`Seeds ${from} to ${from + count - 1}: ${count - failed} held, ${failed} failed.`);
Deno.exit(failed ? 1 : 0);
