import { dirname, resolve } from "node:path";
import { messageOf, UserError } from "../../base/errors.ts";
import { count } from "../../base/text.ts";
import { command } from "../command.ts";
import { indent, paint, print, printJson, sign } from "../terminal.ts";

/** Writes a file unless something is there already, and says whether it did. */
function create(path: string, text: string): boolean {
  Deno.mkdirSync(dirname(path), { recursive: true });
  try {
    Deno.writeTextFileSync(path, text, { createNew: true });
    return true;
  } catch (error) {
    if (error instanceof Deno.errors.AlreadyExists) return false;
    throw error;
  }
}

function forShell(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export const init = command({
  name: "init",
  summary: "Write an example project with a week of sample files. Overwrites nothing.",
  args: [{ name: "DIR", optional: true }],
  reports: true,
  examples: ["canteen init", "canteen init my-project"],
  async run({ args: [folder = "."], json, from }) {
    const { exampleProject } = await import("../example.ts");
    const dir = resolve(folder);
    const [written, kept]: [string[], string[]] = [[], []];
    for (const [name, text] of Object.entries(exampleProject())) {
      try {
        (create(resolve(dir, name), text) ? written : kept).push(name);
      } catch (error) {
        throw new UserError(`Cannot write ${name} in ${dir}: ${messageOf(error)}`, "failed");
      }
    }
    if (json) return printJson({ dir, written, kept });

    const isSample = (name: string) => name.startsWith("data/");
    const samples = written.filter(isSample).length;
    const lines = written.filter((name) => !isSample(name));
    if (samples) lines.push(`data/landing/ ${paint("dim", `(${count(samples, "sample file")})`)}`);
    print(`${sign("success")} ${count(written.length, "file")} written in ${dir}`);
    if (lines.length) print(indent(lines.join("\n")));
    if (kept.length) print(`${count(kept.length, "file")} existed already and ${kept[1] ? "were" : "was"} left alone.`);
    const next = ["canteen check", "canteen run --date 2026-10-16", "canteen status"];
    if (dir !== from) next.unshift(`cd ${forShell(Deno.cwd() === from ? folder : dir)}`);
    print(`\nNext:\n${indent(next.join("\n"))}`);
  },
});
