import { deepStrictEqual as equal, match, ok } from "node:assert";
import { cgroupMemory, settingsFor } from "../../engine/io/machine.ts";
import { Folder } from "../support/folder.ts";
import { Site } from "../support/site.ts";

function limitIn(groups: string, files: Record<string, string>) {
  const mounted = Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, `${text}\n`]);
  using root = new Folder({ "proc/self/cgroup": groups, ...Object.fromEntries(mounted) });
  return cgroupMemory(root.dir);
}

Deno.test("the tightest cgroup limit counts, in either version and at any level", () => {
  equal(limitIn("0::/a/b\n", { "a/b/memory.max": "max", "a/memory.max": "500", "a/b/memory.high": "700" }), 500);
  equal(limitIn("0::/a\n", { "a/memory.max": "500", "a/memory.high": "400" }), 400);
  equal(limitIn("5:cpu:/\n4:memory:/docker/1f\n0::/\n", { "memory/memory.limit_in_bytes": "300" }), 300);
  equal(limitIn("0::/a\n", { "a/memory.max": "max" }), Infinity);
  equal(limitIn("", {}), Infinity);
});

Deno.test("a small machine gets little memory and few threads, and memory_limit overrides", () => {
  const fit = (memory: number, limit?: string) => {
    const { memory_limit, threads } = settingsFor({ memory, cores: 4 }, limit);
    return [Math.round(parseInt(memory_limit!) / 1e6), Number(threads)];
  };
  equal([fit(256e6), fit(512e6), fit(1e9), fit(8e9)], [[64, 1], [175, 1], [468, 3], [4668, 4]]);
  equal([fit(8e9, "300MB"), fit(512e6, "1.5 gib")], [[300, 2], [1611, 4]]);
});

Deno.test("a query larger than memory spills under data/, and one that cannot spill fails as memory", async () => {
  await using site = new Site({
    "canteen.yaml": "memory_limit: 40MB",
    "tasks/p.yaml": "defaults: { retries: 0 }",
    "sql/p/sorted.sql":
      "select max(n) as n from (select row_number() over (order by md5(range::varchar)) as n from range(8e5::int))",
    "sql/p/listed.sql": "select len(list(md5(range::varchar) || n)) as n from range(1e7::int), run.sorted",
  });
  const [run] = await site.run();
  equal(run!.tasks.map(({ status }) => status), ["success", "failed"]);
  equal(await site.value("select error_kind from task_runs where task = 'listed'"), "memory");
  ok(String(await site.value("select current_setting('temp_directory')")).startsWith(site.path("data/tmp/")));
  match(String(await site.value("select current_setting('max_temp_directory_size')")), /^[\d.]+ \wiB$/);
});
