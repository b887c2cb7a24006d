/** The DuckDB settings that fit this machine. */
export function machineDefaults(memoryLimit?: string): Record<string, string> {
  return memoryLimit ? { memory_limit: memoryLimit } : {};
}
