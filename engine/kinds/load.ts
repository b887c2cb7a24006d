import { TaskError } from "../base/errors.ts";
import { FileSource } from "../io/file-source.ts";
import { literal } from "../store/quote.ts";
import { described, optional, seconds, text } from "./keys.ts";
import { kind } from "./kind.ts";
import { defineTarget, tableKeys, traitsOf, writeRows } from "./table-keys.ts";

export const load = kind({
  name: "load",
  key: "load",
  keys: {
    load: described(text, "The path, glob or URL to read."),
    ...tableKeys,
    settle_s: optional(seconds, "How long a file must have stopped changing. Default: 2."),
  },
  neutral: ["keep_days", "settle_s"],
  define(config, definition) {
    const pattern = definition.template(config.load, ["load"]);
    const target = defineTarget(config, definition, pattern.dated || config.partition_by ? "partition" : "table");
    const types = Object.entries(config.columns ?? {}).map(([name, type]) => `${literal(name)}: ${literal(type)}`);
    return {
      ...traitsOf(target),
      files: { source: new FileSource(definition.dir, pattern), settleMs: (config.settle_s ?? 2) * 1000 },
      dated: pattern.dated,
      quick: true,
      async run(context) {
        if (!context.files.length) throw new TaskError("file", `${pattern.render(context.interval)} does not exist.`);
        const paths = `[${context.files.map(({ path }) => literal(path))}]`;
        const sql = types.length
          ? `from read_csv(${paths}, auto_detect = false, header = true, hive_partitioning = false, columns = {${types}})`
          : `from read_parquet(${paths})`;
        return await writeRows(context, definition, target, { sql });
      },
    };
  },
});
