import type { ChoreMaker } from "./chore.ts";

export const deadlines: ChoreMaker = () => ({ run: () => Infinity });
