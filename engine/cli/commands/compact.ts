import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const compact = command({
  name: "compact",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("compact is not built yet.");
  },
});
