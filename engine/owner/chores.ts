import type { ChoreMaker } from "./chore.ts";
import { deadlines } from "./deadlines.ts";
import { delivery } from "./delivery.ts";
import { diskSpace } from "./disk-space.ts";
import { edits } from "./edits.ts";
import { expiry } from "./expiry.ts";
import { fileTriggers } from "./file-triggers.ts";
import { fires } from "./fires.ts";
import { healing } from "./healing.ts";
import { heartbeat } from "./heartbeat.ts";
import { housekeeping } from "./housekeeping.ts";
import { mqttTriggers } from "./mqtt-triggers.ts";
import { watching } from "./watching.ts";

/** The owner's chores, in the order in which they run. A new one is a file in this folder and a line here. */
export const CHORES: ChoreMaker[] = [
  watching,
  diskSpace,
  edits,
  fires,
  healing,
  fileTriggers,
  mqttTriggers,
  expiry,
  housekeeping,
  deadlines,
  delivery,
  heartbeat,
];
