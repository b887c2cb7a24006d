import { size } from "../../base/sizes.ts";
import { command } from "../command.ts";
import { print, printJson } from "../terminal.ts";

export const compact = command({
  name: "compact",
  summary: "Rewrite the database without its free space. Tasks wait meanwhile.",
  reports: true,
  examples: ["canteen compact"],
  async run({ json, client }) {
    const result = await client.call("compact", undefined);
    json
      ? printJson(result)
      : print(`${result.file} was ${size(result.bytes_before)}, and is now ${size(result.bytes)}.`);
  },
});
