export const MB = 1_000_000;

/** The bytes in a size such as 400MB or 2GiB. */
export function bytesIn(size: string): number {
  const [, number, unit, binary] = /^([\d.]+) ?([KMGT])(i?)B$/i.exec(size)!;
  return Number(number) * (binary ? 1024 : 1000) ** ("KMGT".indexOf(unit!.toUpperCase()) + 1);
}

/** A size as a person would say it. */
export function size(bytes: number): string {
  const [unit, scale] = bytes >= 1000 * MB ? ["GB", 1000 * MB] : bytes >= MB ? ["MB", MB] : ["kB", 1000];
  return `${Number((bytes / scale).toFixed(bytes < 10 * scale ? 1 : 0))} ${unit}`;
}
