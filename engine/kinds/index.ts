import type { Kind } from "./kind.ts";
import { archive } from "./archive.ts";
import { command } from "./command.ts";
import { email } from "./email.ts";
import { exportKind } from "./export.ts";
import { load } from "./load.ts";
import { query } from "./query.ts";
import { script } from "./script.ts";
import { trino } from "./trino.ts";
import { wait } from "./wait.ts";

/** Every kind of task. A new one is a file in this folder and a line here. */
export const KINDS: Kind[] = [query, script, load, wait, exportKind, email, archive, command, trino];
