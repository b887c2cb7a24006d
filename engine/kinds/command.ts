import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const command = kind({
  name: "command",
  key: "command",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
