import assert from "node:assert/strict";
import { dirname } from "node:path";

export interface ShellOptions {
  cwd: string;
  env?: Record<string, string>;
  /** Leaves out this process's environment. */
  clearEnv?: boolean;
}

/** A PATH on which `deno` is the one that runs the tests. */
export const PATH_WITH_DENO = `${dirname(Deno.execPath())}:${Deno.env.get("PATH")}`;

/** Runs a shell script that stops at its first failure. */
export async function shell(script: string, options: ShellOptions) {
  const output = await new Deno.Command("/bin/sh", { args: ["-ec", script], stdin: "null", ...options }).output();
  const [stdout, stderr] = [output.stdout, output.stderr].map((bytes) => new TextDecoder().decode(bytes));
  return { code: output.code, stdout: stdout!, stderr: stderr! };
}

/** Runs a shell script that must succeed, and gives its standard output. */
export async function succeeds(script: string, options: ShellOptions): Promise<string> {
  const { code, stdout, stderr } = await shell(script, options);
  assert.equal(code, 0, `${script}\n${stdout}${stderr}`);
  return stdout;
}
