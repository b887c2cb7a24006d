import { main } from "./engine/cli/main.ts";

Deno.exit(await main(Deno.args));
