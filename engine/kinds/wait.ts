import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const wait = kind({
  name: "wait",
  key: "wait",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
