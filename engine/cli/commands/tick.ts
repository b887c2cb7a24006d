import { command } from "../command.ts";
import { follow } from "../follow.ts";

export const tick = command({
  name: "tick",
  summary: "Run what is due, deliver alerts, and exit. For a systemd timer or cron.",
  options: { quiet: { short: "q", help: "Print only failures and alerts." } },
  reports: true,
  examples: ["canteen tick", "canteen -C /srv/canteen tick --quiet"],
  run: ({ options: { quiet }, json, client }) => follow(client, "tick", {}, { json, quiet }),
});
