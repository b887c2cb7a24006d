/**
 * Stands in for node:module in the bundle, where all that is left to require is DuckDB and Node's own modules.
 * It imports nothing, because every chunk imports it.
 */
export function createRequire(): (id: string) => unknown {
  const addon = { exports: {} };
  let loaded = false;
  return (id) => {
    if (id === "@duckdb/node-bindings") {
      if (!loaded) process.dlopen(addon, `${import.meta.dirname}/duckdb.node`);
      loaded = true;
      return addon.exports;
    }
    const builtin = process.getBuiltinModule(id);
    if (!builtin) throw Object.assign(new Error(`Cannot find module '${id}'`), { code: "MODULE_NOT_FOUND" });
    return builtin;
  };
}
