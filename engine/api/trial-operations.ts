import type { Engine } from "../owner/engine.ts";
import type { DryRunOrder } from "../report/dry-run.ts";
import type { Call } from "./call.ts";

export const TRIAL_OPERATIONS = {
  dryRun: async (engine: Engine, order: DryRunOrder, { signal }: Call) =>
    await (await import("../report/dry-run.ts")).dryRun(engine, order, signal),
};
