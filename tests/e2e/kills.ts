import { killRepeatedly } from "./kill.ts";

const [kills = 1000, seed = 1] = Deno.args.map(Number);
const amidWork = await killRepeatedly(kills, seed);
console.log(
  `${kills} kills, ${amidWork} of them after new commits: no row lost or doubled, no half partition, and the file opened each time.`,
);
