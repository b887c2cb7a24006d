import { join } from "node:path";
import { ERROR_CODES, UserError } from "../../engine/base/errors.ts";

export const REPOSITORY = join(import.meta.dirname!, "../..");

/** Runs the Deno that runs this, and gives what it printed on both streams. */
export async function deno(args: string[], cwd = REPOSITORY): Promise<{ stdout: string; stderr: string }> {
  const output = await new Deno.Command(Deno.execPath(), { args, cwd, env: { NO_COLOR: "1" } }).output();
  const stdout = new TextDecoder().decode(output.stdout);
  const stderr = new TextDecoder().decode(output.stderr);
  if (!output.success) throw new UserError(`deno ${args[0]} failed:\n${stderr.trim()}`, "failed");
  return { stdout, stderr };
}

/** Runs a tool's work, and turns a mistake of its user into a message and an exit code. */
export async function runTool(work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    const misuse = (error as { code?: string }).code?.startsWith("ERR_PARSE_ARGS");
    if (!(error instanceof UserError || misuse)) throw error;
    console.error((error as Error).message);
    Deno.exit(misuse ? 2 : ERROR_CODES[(error as UserError).code].exit);
  }
}
