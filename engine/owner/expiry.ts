import type { ChoreMaker } from "./chore.ts";

export const expiry: ChoreMaker = () => ({ run: () => Infinity });
