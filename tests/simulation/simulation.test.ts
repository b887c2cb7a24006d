import { match, ok, rejects } from "node:assert";
import { simulate } from "./simulate.ts";

const SEEDS = Deno.env.get("CI") ? 100 : 20;

Deno.test(`${SEEDS} simulated weeks of crashes, late files, edits and wrong clocks end as a clean run would`, async () => {
  for (let seed = 1; seed <= SEEDS; seed++) await simulate(seed);
});

Deno.test("the simulation catches a success recorded in a second transaction, and the seed replays", async () => {
  for (let seed = 1; seed <= 100; seed++) {
    const error = await simulate(seed, { planted: true }).catch((error) => error);
    if (!error) continue;
    match(error.message, /data and ledger disagree/);
    return await rejects(simulate(seed, { planted: true }), /data and ledger disagree/);
  }
  ok(false, "No seed caught the planted fault.");
});
