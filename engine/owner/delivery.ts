import type { ChoreMaker } from "./chore.ts";

/** Takes up the alerts that earlier owners left undelivered, and makes `tick` wait for a delivery that is under way. */
export const delivery: ChoreMaker = (engine) => {
  const { outbox } = engine.alerts;
  const hasChannels = () => engine.project.settings.alerts.length > 0;
  let begun = false;
  outbox.onIdle = () => hasChannels() && engine.scheduler.wake();
  return {
    always: true,
    withoutDatabase: true,
    // It runs again after each edit, which may have mended a channel.
    run() {
      if (!begun) outbox.look();
      begun = true;
      outbox.proceed();
      return Infinity;
    },
    get busy() {
      return hasChannels() && outbox.busy;
    },
    stop: () => outbox.flush(),
  };
};
