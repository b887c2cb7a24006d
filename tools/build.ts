// deno task build [--offline] [--target linux-x64|linux-arm64] [--output FILE]
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { buildExecutable } from "./build/executable.ts";
import { runTool } from "./build/programs.ts";
import { targetOf } from "./build/targets.ts";

await runTool(async () => {
  const { values } = parseArgs({
    args: Deno.args,
    options: { offline: { type: "boolean", default: false }, target: { type: "string" }, output: { type: "string" } },
  });
  const target = targetOf(values.target);
  const output = resolve(values.output ?? "canteen");
  await buildExecutable({ target, output, offline: values.offline });
  console.log(`Built ${output} for ${target.name} (${Math.round(Deno.statSync(output).size / 1e6)} MB).`);
});
