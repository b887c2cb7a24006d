import { ifExists } from "../../../engine/base/errors.ts";
import { commandIndex } from "../../../engine/cli/arguments.ts";
import type { main } from "../../../engine/cli/main.ts";
import { writeAtomically } from "../../../engine/io/atomic.ts";

const HERE = import.meta.dirname!;
let duckdb: { exports: unknown } | undefined;

/** All that the bundle has left to require is DuckDB's addon and Node's own modules. */
function require(id: string): unknown {
  if (id === "@duckdb/node-bindings") {
    if (!duckdb) process.dlopen(duckdb = { exports: {} }, `${HERE}/duckdb.node`);
    return duckdb.exports;
  }
  const builtin = process.getBuiltinModule(id);
  if (!builtin) throw Object.assign(new Error(`Cannot find module '${id}'`), { code: "MODULE_NOT_FOUND" });
  return builtin;
}

/** A function of its own, so that the text and the cache can be freed while a server runs. */
function compile(cache: string) {
  // Not imported, so that they load while DuckDB does.
  const { Script } = process.getBuiltinModule("node:vm");
  const { Buffer } = process.getBuiltinModule("node:buffer");
  const cachedData = ifExists(() => Deno.readFileSync(cache));
  // The text is ASCII, and Latin-1 is the quickest way to decode that.
  const source = Buffer.from(Deno.readFileSync(`${HERE}/program.bundle`).buffer).toString("latin1");
  const script = new Script(source, { filename: "canteen.js", cachedData });
  return { script, cached: !!cachedData && !script.cachedDataRejected };
}

/**
 * Runs the bundle, and gives the exit code.
 *
 * Deno's own code cache is made before a module runs, so each start would compile again every function that it calls.
 * This one is made after a command has run, and holds what that command needs.
 */
export async function runProgram(args: string[]): Promise<number> {
  const command = args[commandIndex(args)] ?? "";
  const cache = `${HERE}/${/^[a-z]{1,20}$/.test(command) ? command : "help"}.code`;
  const { script, cached } = compile(cache);
  const module = { exports: {} as { main: typeof main } };
  script.runInThisContext()(module, require);
  const code = await module.exports.main(args);
  // A refused command has run too little to be worth keeping. V8 does not check a cache, so it is written whole or not
  // at all, and a folder that is full or read-only just goes without.
  if (!cached && code !== 2) {
    const mine = `${cache}.${Deno.pid}`;
    await writeAtomically(mine, script.createCachedData()).then(() => Deno.rename(mine, cache)).catch(() => {});
  }
  return code;
}
