import type { Cron } from "./cron.ts";

/** A schedule in words: "At 02:30". With both day fields set either matches, which cronstrue words as "and". */
export async function cronWords({ expression }: Cron): Promise<string> {
  const { default: cronstrue } = await import("cronstrue");
  return cronstrue.toString(expression, { use24HourTimeFormat: true, throwExceptionOnParseError: false })
    .replace(", and on ", ", or on ");
}
