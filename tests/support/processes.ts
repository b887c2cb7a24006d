import { ifExists } from "../../engine/base/errors.ts";

/** Whether a process can still run. One that has died and waits to be reaped cannot. */
export function isAlive(pid: number | string) {
  const stat = ifExists(() => Deno.readTextFileSync(`/proc/${Number(pid)}/stat`));
  return stat !== undefined && !/\) [ZX] /.test(stat);
}
