import { basename, join } from "node:path";
import { UserError } from "../base/errors.ts";
import { machineDefaults } from "../io/machine.ts";
import { loadProject } from "../project/load.ts";
import type { Project } from "../project/model.ts";
import type { loadSettings, Settings } from "../project/settings.ts";
import { analyse } from "../store/analysis.ts";
import { Store } from "../store/store.ts";

export function storeFor(dir: string, settings: Settings, path = settings.database): Store {
  const config = {
    // An extension is downloaded only when a pipeline's setup says `install`.
    autoinstall_known_extensions: "false",
    temp_directory: join(dir, "data/tmp"),
    ...machineDefaults(settings.memoryLimit),
  };
  return new Store({ path, config });
}

/** Reads the project, with DuckDB to parse its SQL: the project's own if that can be opened, else one in memory. */
export function readProject(dir: string, read: ReturnType<typeof loadSettings>, store: Store): Promise<Project> {
  const catalog = basename(read.settings.database).split(".")[0]!;
  return loadProject(dir, read, async (statements) => {
    try {
      return await store.use((db) => analyse(db, statements, catalog));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const memory = storeFor(dir, read.settings, ":memory:");
      return await memory.use((db) => analyse(db, statements, catalog)).finally(() => memory.close());
    }
  });
}
