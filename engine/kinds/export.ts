import { UserError } from "../base/errors.ts";
import { kind } from "./kind.ts";

export const exportKind = kind({
  name: "export",
  key: "export",
  keys: {},
  define() {
    throw new UserError("this kind of task is not built yet.");
  },
});
