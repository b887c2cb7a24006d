import type { ChoreMaker } from "./chore.ts";

export const diskSpace: ChoreMaker = () => ({ run: () => Infinity });
