import { UserError } from "../../engine/base/errors.ts";

export interface Target {
  /** As npm and the release files name it. */
  name: string;
  /** As Deno names it. */
  triple: string;
  /** As Docker names it. */
  platform: string;
}

const TARGETS: Target[] = [
  { name: "linux-x64", triple: "x86_64-unknown-linux-gnu", platform: "linux/amd64" },
  { name: "linux-arm64", triple: "aarch64-unknown-linux-gnu", platform: "linux/arm64" },
];

/** The target, by any of its names. By default it is this machine. */
export function targetOf(wanted: string = Deno.build.target): Target {
  const target = TARGETS.find((target) => Object.values(target).includes(wanted));
  if (target) return target;
  throw new UserError(
    `canteen is not built for ${wanted}. Give --target ${TARGETS.map(({ name }) => name).join(" or ")}, ` +
      "or run it from source with deno task canteen.",
  );
}
