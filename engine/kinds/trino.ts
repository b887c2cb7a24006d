import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const trino = kind({
  name: "trino",
  key: "connection",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
