import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const email = kind({
  name: "email",
  key: "email",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
