import { UserError } from "../../engine/base/errors.ts";

export interface Target {
  /** As npm and the release files name it. */
  name: string;
  /** As Deno names it. */
  triple: string;
}

const TARGETS: Target[] = [
  { name: "linux-x64", triple: "x86_64-unknown-linux-gnu" },
  { name: "linux-arm64", triple: "aarch64-unknown-linux-gnu" },
];

/** The target of either name. By default it is this machine. */
export function targetOf(wanted: string = Deno.build.target): Target {
  const target = TARGETS.find(({ name, triple }) => wanted === name || wanted === triple);
  if (target) return target;
  throw new UserError(
    `canteen is not built for ${wanted}. Give --target ${TARGETS.map(({ name }) => name).join(" or ")}, ` +
      "or run it from source with deno task canteen.",
  );
}
