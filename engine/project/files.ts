import { join } from "node:path";
import { parseEnv } from "node:util";
import { ifExists, messageOf, UserError } from "../base/errors.ts";
import { MAX_TEXT_BYTES } from "../base/limits.ts";
import { thousands } from "../base/text.ts";
import { statFile } from "../io/file-source.ts";

export const SETTINGS_FILE = "canteen.yaml";

/** A pipeline's files, as paths from the project's folder. */
export interface PipelineFiles {
  yaml: string[];
  /** By task. */
  sql: Map<string, string>;
}

/** Names that begin with a dot are editors' and other systems' own. */
function visible(folder: string): string[] {
  const entries = ifExists(() => [...Deno.readDirSync(folder)]) ?? [];
  return entries.map(({ name }) => name).filter((name) => !/^[._]/.test(name)).sort();
}

/** Finds every pipeline: a YAML file, a folder of SQL files, or both. */
export function findPipelines(dir: string): Map<string, PipelineFiles> {
  const found = new Map<string, PipelineFiles>();
  const of = (name: string) => found.get(name) ?? found.set(name, { yaml: [], sql: new Map() }).get(name)!;
  for (const file of visible(join(dir, "tasks"))) {
    if (/\.ya?ml$/.test(file)) of(file.replace(/\.ya?ml$/, "")).yaml.push(`tasks/${file}`);
  }
  for (const folder of visible(join(dir, "sql"))) {
    for (const file of visible(join(dir, "sql", folder))) {
      if (/\.sql$/i.test(file)) of(folder).sql.set(file.slice(0, -4), `sql/${folder}/${file}`);
    }
  }
  return new Map([...found].sort(([a], [b]) => a < b ? -1 : 1));
}

/** SQL files that would be passed over in silence: those directly in `sql/`, or in a folder of a pipeline's folder. */
export function straySql(dir: string): string[] {
  const isSql = (name: string) => /\.sql$/i.test(name);
  return visible(join(dir, "sql")).flatMap((pipeline) => {
    if (isSql(pipeline)) return [`sql/${pipeline}`];
    const folders = visible(join(dir, "sql", pipeline)).filter((name) => !name.includes("."));
    return folders.flatMap((folder) =>
      visible(join(dir, "sql", pipeline, folder)).filter(isSql).map((name) => `sql/${pipeline}/${folder}/${name}`)
    );
  });
}

/** Differs whenever a file of the project has been edited, added or removed. */
export function projectStamp(dir: string): string {
  const files = [...findPipelines(dir).values()].flatMap(({ yaml, sql }) => [...yaml, ...sql.values()]);
  return [SETTINGS_FILE, ".env", ...files].map((file) => `${file} ${statFile(`${dir}/${file}`)?.stamp}`).join("\n");
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A project file's text, with LF for line ends so that the editor used makes nothing stale. */
export function readText(dir: string, file: string): string {
  const path = join(dir, file);
  try {
    const { size } = Deno.statSync(path);
    if (size > MAX_TEXT_BYTES) throw new Error(`it has ${thousands(size)} bytes, and the limit is 1 MiB`);
    const text = utf8.decode(Deno.readFileSync(path));
    if (text.includes("\0")) throw new TypeError();
    return text.replace(/\r\n?/g, "\n");
  } catch (error) {
    const reason = error instanceof TypeError ? "it is not UTF-8 text. Save it as UTF-8" : messageOf(error);
    throw new UserError(`the file cannot be read: ${reason}.`);
  }
}

/** The project's `.env`, beneath the given environment. */
export function readEnvironment(dir: string, env: Record<string, string>): Record<string, string> {
  return statFile(join(dir, ".env")) ? { ...parseEnv(readText(dir, ".env")) as Record<string, string>, ...env } : env;
}
