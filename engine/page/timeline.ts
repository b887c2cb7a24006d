import type { Span } from "../time/grid.ts";

/** A part of a run with no long pause in it, and where it lies across the chart, from 0 to 100. */
interface Stretch extends Span {
  left: number;
  width: number;
}

const MIN_PAUSE_MS = 1_000;
/** The share of the chart that one pause takes, and that all of them may. */
const [PAUSE_WIDTH, PAUSES_WIDTH] = [3, 20];
/** The share of the rest that is split evenly, so that a short stretch beside a long one can still be seen. */
const EVEN_SHARE = 0.4;

/** The time axis of a Gantt chart. Pauses longer than all the work are cut out, or a rerun hours later would leave only slivers. */
export class Timeline {
  readonly stretches: Stretch[] = [];

  constructor(spans: Span[]) {
    const merge = (all: Span[], pauseMs: number) =>
      all.reduce<Span[]>((merged, { start, end }) => {
        const last = merged.at(-1);
        if (last && start - last.end <= pauseMs) last.end = Math.max(last.end, end);
        else merged.push({ start, end: Math.max(end, start + 1) });
        return merged;
      }, []);
    const length = (all: Span[]) => all.reduce((sum, { start, end }) => sum + end - start, 0);
    const busy = merge(spans.toSorted((a, b) => a.start - b.start), 0);
    const parts = merge(busy, Math.max(MIN_PAUSE_MS, length(busy)));
    const pause = Math.min(PAUSE_WIDTH, PAUSES_WIDTH / parts.length);
    const [room, total] = [100 - pause * (parts.length - 1), length(parts)];
    let left = 0;
    for (const part of parts) {
      const width = room * (EVEN_SHARE / parts.length + (1 - EVEN_SHARE) * length([part]) / total);
      this.stretches.push({ ...part, left, width });
      left += width + pause;
    }
  }

  /** Where one of the spans that it was made from lies. */
  place({ start, end }: Span): { left: number; width: number } {
    const stretch = this.stretches.findLast((stretch) => stretch.start <= start)!;
    const scale = stretch.width / (stretch.end - stretch.start);
    return { left: stretch.left + (start - stretch.start) * scale, width: Math.max(0, end - start) * scale };
  }
}
