import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const archive = kind({
  name: "archive",
  key: "archive",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
