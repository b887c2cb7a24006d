import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const alerts = command({
  name: "alerts",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("alerts is not built yet.");
  },
});
