import { UserError } from "../../base/errors.ts";
import type { AlertReport } from "../../report/alerts.ts";
import { wholeNumber } from "../arguments.ts";
import type { Client } from "../client.ts";
import { ANY_PIPELINE, command } from "../command.ts";
import { indent, paint, print, printJson, sign } from "../terminal.ts";

function describe({ kind, message, created_at, resolved_at, delivered_at }: AlertReport): string {
  const style = kind === "recovered" ? "green" : resolved_at ? "bold" : "red";
  const states = [!resolved_at && "open", !delivered_at && "not yet delivered"].filter(Boolean).join(", ");
  return `${paint("dim", created_at)}  ${paint(style, kind)}${states && `  (${states})`}\n${indent(message)}`;
}

async function test(client: Client, json: boolean): Promise<number> {
  const receipts = await client.call("testAlerts", {}, { once: true });
  if (json) printJson(receipts);
  for (const { channel, ok, note } of json ? [] : receipts) {
    print(`${sign(ok ? "success" : "failed")} ${channel}${note ? `\n${indent(note)}` : ""}`);
  }
  return receipts.every(({ ok }) => ok) ? 0 : 1;
}

export const alerts = command({
  name: "alerts",
  summary: "List recent alerts, or test the channels.",
  args: [ANY_PIPELINE],
  options: {
    open: { help: "List only the problems that still stand." },
    limit: { value: "N", help: "How many to list. Default: 20." },
    test: { help: "Send a test alert to each channel, and say what came of it." },
  },
  reports: true,
  examples: ["canteen alerts", "canteen alerts --open --json", "canteen alerts --test"],
  async run({ args: [pipeline], options: { open, limit, test: testing }, json, client }) {
    if (testing && (pipeline || open || limit)) {
      throw new UserError("--test lists nothing, so it takes no pipeline, --open or --limit.");
    }
    if (testing) return await test(client, json);
    const list = await client.call("alerts", { pipeline, open, limit: wholeNumber("limit", limit) ?? 20 });
    if (json) return printJson(list);
    // The newest comes last, where a terminal leaves it in view.
    print(list.reverse().map(describe).join("\n\n") || (open ? "No alert is open." : "No alerts."));
  },
});
