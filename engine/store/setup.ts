import { messageOf, TaskError } from "../base/errors.ts";
import { literal } from "./quote.ts";
import type { Session } from "./session.ts";
import { statementsOf } from "./tokens.ts";

/** What a connection needs before it runs a pipeline's SQL. */
export interface Scope {
  timezone: string;
  setup?: string;
}

/** Every connection runs the setup, so its statements must bear repeating and leave nothing in the file. */
function repeatable(statement: string): string {
  return statement
    .replace(/^attach\s+(?:database\s+)?(?=['"$])/i, "attach if not exists ")
    .replace(
      /^create\s+(?:or\s+replace\s+)?(?:temp(?:orary)?\s+)?(macro|function|view|secret)\s+(?:if\s+not\s+exists\s+)?/i,
      "create or replace temporary $1 ",
    );
}

export async function enterScope(db: Session, { timezone, setup = "" }: Scope): Promise<void> {
  await db.run(`set timezone = ${literal(timezone)}`);
  for (const [i, tokens] of statementsOf(setup).entries()) {
    try {
      await db.script(repeatable(setup.slice(tokens[0]!.start, tokens.at(-1)!.end)));
    } catch (error) {
      throw new TaskError("connection", `Statement ${i + 1} of setup failed: ${messageOf(error)}`, { retryable: true });
    }
  }
}
