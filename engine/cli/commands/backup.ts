import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const backup = command({
  name: "backup",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("backup is not built yet.");
  },
});
