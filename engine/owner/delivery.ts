import type { ChoreMaker } from "./chore.ts";

export const delivery: ChoreMaker = () => ({ run: () => Infinity });
