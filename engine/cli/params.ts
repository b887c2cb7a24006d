import { UserError } from "../base/errors.ts";

export const PARAM_OPTION = {
  value: "NAME=VALUE",
  repeated: true,
  help: "Override one of the pipeline's params.",
} as const;

export function parseParams(pairs: string[] = []): Record<string, string> {
  return Object.fromEntries(pairs.map((pair) => {
    const at = pair.indexOf("=");
    if (at < 1) throw new UserError(`--param needs NAME=VALUE, not "${pair}".`);
    return [pair.slice(0, at), pair.slice(at + 1)];
  }));
}
