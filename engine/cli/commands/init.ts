import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const init = command({
  name: "init",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("init is not built yet.");
  },
});
