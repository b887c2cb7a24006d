import type { ChoreMaker } from "./chore.ts";

export const heartbeat: ChoreMaker = () => ({ run: () => Infinity });
