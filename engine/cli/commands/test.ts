import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const test = command({
  name: "test",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("test is not built yet.");
  },
});
