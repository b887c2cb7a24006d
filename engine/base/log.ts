import { mask } from "./secrets.ts";

export type Level = "info" | "warn";

/** Where the engine says what it is doing. The command line decides how, and whether, it is shown. */
export type Log = (level: Level, message: string) => void;

export function masked(log: Log): Log {
  return (level, message) => log(level, mask(message));
}
