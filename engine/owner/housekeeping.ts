import type { ChoreMaker } from "./chore.ts";

export const housekeeping: ChoreMaker = () => ({ run: () => Infinity });
