import { join } from "node:path";
import { REPOSITORY } from "./folder.ts";

export const FIXTURES = join(REPOSITORY, "tests/fixtures");

/** The project that wrote the fixtures. They cannot be written again, so it must not change. */
export const FIXTURE_PROJECT = {
  "tasks/p.yaml": `schedule: "@daily"
start: 2026-10-10
tasks:
  raw: { keep_days: 3, keep: { even: n % 2 = 0 } }
  latest: { write: merge, key: [name] }
`,
  "sql/p/raw.sql": "select n from source where day = $ds",
  "sql/p/latest.sql": "select 'n' as name, max(n) as n from run.raw",
  "sql/p/sums.sql": "select if($ds in (from faults), error('A fault'), sum(n)::int) as total from run.raw",
};
