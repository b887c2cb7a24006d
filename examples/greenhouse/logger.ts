// Stands in for the greenhouse's logger: writes made-up readings, one file an hour, to data/landing.

const HOUR_MS = 3_600_000;

export interface Reading {
  measured_at: string;
  sensor: string;
  celsius: number;
}

function stamp(ms: number): string {
  return new Date(ms).toISOString().replace(".000", "");
}

/** Two sensors, every 20 minutes. Now and then the south one reports 85, as a probe does when it has just reset. */
export function readingsOf(hourMs: number): Reading[] {
  return [0, 1, 2].flatMap((third) => {
    const hours = hourMs / HOUR_MS + third / 3;
    const north = 17 - 5 * Math.cos((hours - 1) / 24 * 2 * Math.PI) + 3 * Math.sin(hours / 50);
    const south = hours % 101 === 0 ? 85 : north * 1.15;
    const measured_at = stamp(hourMs + third * HOUR_MS / 3);
    return Object.entries({ north, south })
      .map(([sensor, celsius]) => ({ measured_at, sensor, celsius: Math.round(celsius * 10) / 10 }));
  });
}

/** The files, by path, of the hours from one instant up to another. */
export function filesBetween(from: string, to: string): Record<string, string> {
  const files: Record<string, string> = {};
  for (let hourMs = Date.parse(from); hourMs < Date.parse(to); hourMs += HOUR_MS) {
    const lines = readingsOf(hourMs).map((reading) => `${JSON.stringify(reading)}\n`);
    files[`data/landing/readings_${stamp(hourMs)}.jsonl`] = lines.join("");
  }
  return files;
}

if (import.meta.main) {
  const [from = "2026-10-01T00:00+02:00", to = "2026-11-01T00:00+01:00"] = Deno.args;
  const files = Object.entries(filesBetween(from, to));
  Deno.mkdirSync("data/landing", { recursive: true });
  for (const [path, text] of files) Deno.writeTextFileSync(path, text);
  console.log(`Wrote ${files.length} files to data/landing.`);
}
