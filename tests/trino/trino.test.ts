import { Cluster, PREFIX } from "./cluster.ts";
import { failures } from "./failures.ts";
import { writes } from "./writes.ts";

// Trino is slow to start, so the tests of every file share one cluster.
let cluster: Promise<Cluster> | undefined;

Deno.test.afterAll(() => cluster?.then((started) => started[Symbol.asyncDispose](), () => {}));

for (const [name, test] of Object.entries({ ...writes, ...failures })) {
  Deno.test({
    name: PREFIX ? name : `${name} (needs TRINO_PREFIX)`,
    ignore: !PREFIX,
    fn: async () => await test(await (cluster ??= Cluster.start())),
  });
}
