import { deepStrictEqual as equal, match, ok } from "node:assert";
import { Folder } from "../support/folder.ts";
import { canteen, canteenJson, testWith } from "../support/program.ts";
import { unitFiles } from "../../engine/io/unit-files.ts";

const PROJECT = { "sql/p/t.sql": "select 1 as n" };

/** Verifies units, and gives systemd's own account of how it has read them. */
async function verify(folder: Folder): Promise<string> {
  const args = ["verify", ...folder.list("units").map((name) => folder.path(`units/${name}`))];
  const analyse = (env = {}) => new Deno.Command("systemd-analyze", { args, env }).output();
  const { code, stderr } = await analyse();
  equal([code, new TextDecoder().decode(stderr)], [0, ""]);
  return new TextDecoder().decode((await analyse({ SYSTEMD_LOG_LEVEL: "debug" })).stdout);
}

testWith(["systemd-analyze"], "systemd accepts every unit, and reads an awkward path as it is", async () => {
  using project = new Folder(PROJECT, "my 100%h $HOME ");
  for (const flags of [[], ["--timer"]]) {
    equal((await canteen(project.dir, ["systemd", ...flags, "--dir", "units"])).code, 0);
  }
  equal(project.list("units").map((name) => name.replace(/^.*?(-tick)?\./, "$1.")), [
    "-tick.service",
    "-tick.timer",
    ".service",
  ]);
  const read = await verify(project);
  ok(read.includes(`WorkingDirectory: ${project.dir}\n`));
  ok(read.includes(`ReadWritePaths: ${project.dir} `));
  match(read, /Command Line: .* -C ".*my 100%h \\\$\\\$HOME \w+" serve/);
  match(read, /After: time-sync.target/);
  equal(project.list("data"), []);
});

testWith(["systemd-analyze"], "the program's own path may hold signs that systemd refuses there", async () => {
  using folder = new Folder({ "a b%/canteen": "", "o'$x/canteen": "" });
  for (const [i, name] of ["a b%", "o'$x"].entries()) {
    Deno.chmodSync(folder.path(`${name}/canteen`), 0o755);
    const program = [folder.path(`${name}/canteen`)];
    const units = unitFiles({ dir: folder.path(name), program, user: "root", writable: [], env: {} }, false);
    folder.write({ [`units/${i}.service`]: Object.values(units)[0]! });
  }
  await verify(folder);
});

Deno.test("the unit's command starts canteen, which may write to a database outside the project", async () => {
  using elsewhere = new Folder();
  using project = new Folder({
    ...PROJECT,
    "tasks/p.yaml": 'schedule: "@daily"',
    "canteen.yaml": `database: ${elsewhere.path("site.duckdb")}`,
  });
  const [unit] = Object.values<string>(await canteenJson(project.dir, ["systemd", "--timer"]));
  ok(unit!.includes(`\nReadWritePaths=${project.dir} ${elsewhere.dir}\n`));
  const start = await new Deno.Command("sh", { args: ["-c", /^ExecStart=(.*)/m.exec(unit!)![1]!], cwd: "/" }).output();
  equal([start.code, elsewhere.list()], [0, ["site.duckdb"]]);
});
