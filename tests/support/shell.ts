import { until } from "./site.ts";

/** Opens a database in the real DuckDB shell, which holds it until it is disposed of. */
export async function holdInShell(path: string) {
  let shell!: Deno.ChildProcess;
  // canteen lets go of the file a moment after its last use.
  await until(async () => {
    const args = ["-bail", "-cmd", ".print open", path];
    shell = new Deno.Command("duckdb", { args, stdin: "piped", stdout: "piped", stderr: "null" }).spawn();
    const { done } = await shell.stdout.getReader().read();
    if (done) await shell.status;
    return !done;
  }, "the shell to open the database");
  let closed: Promise<unknown> | undefined;
  const close = async () => void await (closed ??= shell.stdin.close().then(() => shell.status));
  return { pid: shell.pid, close, [Symbol.asyncDispose]: close };
}
