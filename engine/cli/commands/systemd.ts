import { UserError } from "../../base/errors.ts";
import { command } from "../command.ts";

export const systemd = command({
  name: "systemd",
  summary: "Not built yet.",
  examples: [],
  run() {
    throw new UserError("systemd is not built yet.");
  },
});
