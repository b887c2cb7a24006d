import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const completion = command({
  name: "completion",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("completion is not built yet.");
  },
});
