import { join } from "node:path";
import { duckdbFolder } from "./packages.ts";
import { deno } from "./programs.ts";
import type { Target } from "./targets.ts";

/** How the stage is run. It holds everything, so Deno is to look for nothing. */
export const RUN_FLAGS = ["-A", "--no-config", "--no-lock", "--no-npm", "--no-remote"];
const NATIVE_FILES = ["duckdb.node", "libduckdb.so"];
/** The addon, and the schema libraries that hono-openapi would import if canteen used them. */
const EXTERNAL = ["@duckdb/node-bindings", "zod*", "effect", "sury"];
/** What the bundler writes to give CommonJS libraries their `require`. */
const REQUIRE_IMPORT = /(createRequire as \w+\} ?from ?)"node:module"/;

export function filesOf(stage: string): string[] {
  return [...Deno.readDirSync(stage)].map(({ name }) => name).sort();
}

/** Fills a folder with all that both kinds of executable hold: the bundled program, from start.js, and DuckDB. */
export async function fillStage(stage: string, target: Target): Promise<void> {
  const [duckdb] = await Promise.all([
    duckdbFolder(target),
    deno([
      ...["bundle", "--platform=deno", "--minify", "--code-splitting"],
      ...EXTERNAL.map((name) => `--external=${name}`),
      ...["--outdir", stage, "tools/build/staged/start.ts", "tools/build/staged/require.ts"],
    ]),
  ]);
  let replaced = 0;
  for (const name of filesOf(stage)) {
    const code = await Deno.readTextFile(join(stage, name));
    if (!REQUIRE_IMPORT.test(code)) continue;
    await Deno.writeTextFile(join(stage, name), code.replace(REQUIRE_IMPORT, '$1"./require.js"'));
    replaced++;
  }
  if (!replaced) throw new Error(`The bundle of Deno ${Deno.version.deno} does not match ${REQUIRE_IMPORT}.`);
  for (const name of NATIVE_FILES) await Deno.copyFile(join(duckdb, name), join(stage, name));
}
