import { addSecret } from "../../base/secrets.ts";
import { runProcess } from "../../io/process.ts";
import { listOf } from "../../kinds/keys.ts";
import type { ChannelMaker } from "./channel.ts";

export const command: ChannelMaker = (value, { dir, settings }) => {
  // The shell expands these itself, and the command's output may then show them.
  for (const [, name] of String(value).matchAll(/\$\{(\w+)/g)) addSecret(settings.env[name!] ?? "");
  return {
    target: listOf(value).join(" "),
    async send(notice, signal) {
      const fields = Object.entries(notice).map(([name, text]) => [`CANTEEN_ALERT_${name.toUpperCase()}`, text ?? ""]);
      const env = { ...settings.env, ...Object.fromEntries(fields) };
      const exit = await runProcess(value, { cwd: dir, env, stdin: `${JSON.stringify(notice)}\n`, signal });
      if (!exit.success) throw new Error(`It ${exit.description}`);
    },
  };
};
