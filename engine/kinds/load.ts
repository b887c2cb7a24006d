import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const load = kind({
  name: "load",
  key: "load",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
