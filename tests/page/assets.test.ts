import { deepStrictEqual, equal, match } from "node:assert/strict";
import { ASSETS } from "../../engine/page/assets.ts";
import { Folder } from "../support/folder.ts";
import { serve } from "../support/serve.ts";
import { SHOP } from "./shop.ts";

Deno.test("the program carries all that the page needs, and a browser need not fetch it twice", async () => {
  using folder = new Folder({ ...SHOP, "tasks/shop.yaml": "interval: day" });
  await using server = await serve(folder.dir);
  match(await (await server.get("/pipelines/shop")).text(), /id="box-shop.totals"/);
  for (const [name, { type, text }] of Object.entries(ASSETS)) {
    const response = await server.get(`/assets/${name}`);
    deepStrictEqual([response.headers.get("Content-Type"), await response.text()], [type, text]);
    equal((await server.get(`/assets/${name}`, { "If-None-Match": response.headers.get("ETag")! })).status, 304);
  }
});
