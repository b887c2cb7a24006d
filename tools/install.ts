// deno task install [--offline] [--dir FOLDER]
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { NoRuntime } from "./build/compile.ts";
import { buildExecutable } from "./build/executable.ts";
import { runTool } from "./build/programs.ts";
import { targetOf } from "./build/targets.ts";

await runTool(async () => {
  const { values } = parseArgs({
    args: Deno.args,
    options: { offline: { type: "boolean", default: false }, dir: { type: "string" } },
  });
  const dir = resolve(values.dir ?? (Deno.uid() === 0 ? "/usr/local/bin" : join(homedir(), ".local/bin")));
  const build = { target: targetOf(), output: join(dir, "canteen"), offline: values.offline };
  await buildExecutable(build).catch((error) => {
    if (!(error instanceof NoRuntime)) throw error;
    console.error("The runtime of deno compile could not be fetched, so this is the offline build.");
    return buildExecutable({ ...build, offline: true });
  });
  console.log(`Installed ${build.output}.`);
  if (!Deno.env.get("PATH")?.split(":").some((folder) => resolve(folder) === dir)) {
    console.log(`${dir} is not on your PATH. Add this line to ~/.profile:\n  export PATH="${dir}:$PATH"`);
  }
});
