import type { ChoreMaker } from "./chore.ts";

export const mqttTriggers: ChoreMaker = () => ({ run: () => Infinity });
