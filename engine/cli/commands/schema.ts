import { command } from "../command.ts";
import { printJson } from "../terminal.ts";

export const schema = command({
  name: "schema",
  summary: "Print the JSON Schema of a pipeline file (the default) or of canteen.yaml, for editors.",
  args: [{ name: "pipeline|settings", optional: true, choices: ["pipeline", "settings"] }],
  reports: true,
  examples: ["canteen schema > pipeline.schema.json", "canteen schema settings > settings.schema.json"],
  async run({ args: [which] }) {
    const { jsonSchema } = await import("../../project/schema.ts");
    printJson(jsonSchema(which === "settings" ? "settings" : "pipeline"));
  },
});
