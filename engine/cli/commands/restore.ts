import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const restore = command({
  name: "restore",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("restore is not built yet.");
  },
});
