import * as v from "valibot";
import { type Document, isMap, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import { messageOf, UserError } from "../base/errors.ts";
import { addSecret } from "../base/secrets.ts";
import { suggest } from "../base/text.ts";
import type { KeyPath } from "../kinds/kind.ts";
import { readText } from "./files.ts";
import type { Fault, Place } from "./model.ts";
import { describeIssue, isRecord, removeUnknownKeys } from "./yaml-keys.ts";
import { hintFor, mendMaps, refuseDeepNesting } from "./yaml-syntax.ts";

/** Far more than a real file needs, and far fewer than an alias bomb does. */
const MAX_ALIASES = 10_000;

/** One YAML file of a project. Every fault found through it is reported with its line. */
export class YamlFile {
  readonly data: Record<string, unknown> = {};
  #document?: Document;
  /** How many times a variable that is not set has been asked for. */
  unsetVariables = 0;
  readonly #lines = new LineCounter();

  constructor(
    dir: string,
    readonly file: string,
    readonly env: Record<string, string>,
    readonly report: (fault: Fault) => void,
    exists = true,
  ) {
    if (!exists) return;
    const text = this.attempt([], () => refuseDeepNesting(readText(dir, file)));
    if (text === undefined) return;
    const document = this.#document = parseDocument(text, {
      lineCounter: this.#lines,
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
    });
    // Later errors are mostly the parser's confusion after the first.
    const [error] = document.errors;
    if (error) {
      const { line } = this.#lines.linePos(error.pos[0]);
      report({
        file,
        line,
        message: `this is not valid YAML: ${error.message}.${hintFor(text.split("\n")[line - 1] ?? "")}`,
      });
      return;
    }
    const repeated = mendMaps(document, text);
    for (const { range } of repeated) {
      const message = `this is not valid YAML: the key ${text.slice(range![0], range![1])} is there twice. Remove one.`;
      report({ file, line: this.#lines.linePos(range![0]).line, message });
    }
    if (repeated.length) return;
    try {
      const data = document.toJS({ maxAliasCount: MAX_ALIASES }) ?? {};
      // An alias inside its own anchor makes a cycle, which this refuses.
      JSON.stringify(data);
      if (isRecord(data)) this.data = data;
      else this.fault([], "the file must be a map of keys, with a colon and a space after each key.");
    } catch (error) {
      this.fault(
        [],
        `this is not valid YAML: ${messageOf(error).split("\n")[0]}. A value that begins with * needs quotes.`,
      );
    }
  }

  /** The line of a key or, if the file lacks it, of the nearest one above it. */
  place(at: KeyPath): Place {
    let [node, offset]: [unknown, number] = [this.#document?.contents, 0];
    for (const key of at) {
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
        : undefined;
      node = pair ? pair.value : isSeq(node) ? node.items[key as number] : undefined;
      offset = ((pair?.key ?? node) as { range?: number[] } | undefined)?.range?.[0] ?? offset;
    }
    return { file: this.file, line: Math.max(1, this.#lines.linePos(offset).line) };
  }

  fault(at: KeyPath, message: string): void {
    this.report({ ...this.place(at), message });
  }

  /** Runs `read`, and reports a `UserError` from it as a fault at a key. */
  attempt<T>(at: KeyPath, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.fault(at, at.length ? `${at.at(-1)}: ${error.message}` : error.message);
    }
  }

  /** Checks a map against its keys, and gives the entries that are right. `owner` names it in messages. */
  check<Keys extends v.ObjectEntries>(
    keys: Keys,
    value: Record<string, unknown>,
    at: KeyPath,
    owner: string,
    elsewhere?: (key: string) => string | undefined,
  ) {
    const schema = v.object(keys);
    const copy = structuredClone(value);
    removeUnknownKeys(schema, copy, at, (path, known) => {
      const key = String(path.at(-1));
      const hint = (path.length === at.length + 1 && elsewhere?.(key)) || suggest(key, known);
      this.fault(path, `${owner} has an unknown key "${key}".${hint}`);
    });
    const { issues = [] } = v.safeParse(schema, copy);
    for (const issue of issues) {
      // A union that fails inside the option of the right shape says more there.
      const inner = issue.issues?.find((option) => option.path || option.kind === "validation");
      const path = [...issue.path ?? [], ...inner?.path ?? []].map(({ key }) => key as string);
      this.fault([...at, ...path], `${owner}: ${path.join(".")} ${describeIssue(inner ?? issue)}.`);
      delete copy[path[0]!];
    }
    return { valid: !issues.length, config: copy as Partial<v.InferOutput<typeof schema>> };
  }

  /** The value of `${NAME}`, which from now on is masked wherever it would appear. */
  variable(name: string, at: KeyPath): string {
    const value = Object.hasOwn(this.env, name) ? this.env[name] : undefined;
    if (value === undefined) {
      this.unsetVariables++;
      this.fault(at, `the environment variable ${name} is not set. Export it, or add it to the project's .env.`);
    } else addSecret(value);
    return value ?? "";
  }

  /** A value with `${NAME}` expanded in all of its text. */
  expand<T>(value: T, at: KeyPath): T {
    if (typeof value === "string") return value.replace(/\$\{(\w+)\}/g, (_, name) => this.variable(name, at)) as T;
    if (Array.isArray(value)) return value.map((item, i) => this.expand(item, [...at, i])) as T;
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.expand(item, [...at, key])])) as T;
  }
}
