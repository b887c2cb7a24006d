import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const schema = command({
  name: "schema",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("schema is not built yet.");
  },
});
