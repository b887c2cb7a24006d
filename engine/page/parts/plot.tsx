import { duration, thousands } from "../../base/text.ts";
import type { Trends } from "../../report/trends.ts";
import { spoken } from "../words.ts";

const MEASURES = {
  duration_s: { name: "Duration", format: duration },
  rows: { name: "Rows", format: thousands },
};
const [WIDTH, HEIGHT, MAX_STEP, CROSS] = [240, 36, 32, 5];

/** One bar for each interval, from zero. A cross stands for a failure. */
function Plot({ trends, task, measure }: { trends: Trends; task: string; measure: keyof typeof MEASURES }) {
  const { name, format } = MEASURES[measure];
  const points = trends.points.get(task) ?? [];
  const values = points.flatMap((point) => point?.status === "success" ? point[measure] ?? [] : []);
  const most = Math.max(0, ...values);
  const summary = values.length ? `last ${format(values.at(-1)!)}, most ${format(most)}` : "none";
  const step = Math.min(MAX_STEP, Math.floor(WIDTH / trends.labels.length));
  const marks = points.map((point, i) => {
    const [label, value] = [spoken(trends.labels[i]!), point?.[measure] ?? null];
    if (point?.status === "failed") {
      const d = `M${i * step + (step - 2 - CROSS) / 2} ${HEIGHT - 2}l${CROSS} -${CROSS}m0 ${CROSS}l-${CROSS} -${CROSS}`;
      return (
        <path d={d}>
          <title>{label}: failed</title>
        </path>
      );
    }
    if (value === null) return null;
    const height = Math.max(1, Math.round(HEIGHT * value / (most || 1)));
    return (
      <rect x={i * step} y={HEIGHT - height} width={step - 2} height={height}>
        <title>{label}: {format(value)}</title>
      </rect>
    );
  });

  return (
    <figure class={`plot ${measure}`}>
      <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label={`${name} of ${task}: ${summary}`}>{marks}</svg>
      <figcaption>
        <b>{name}</b> {summary}
      </figcaption>
    </figure>
  );
}

export function Plots({ trends, task }: { trends: Trends; task: string }) {
  return (
    <div class="plots">
      <Plot trends={trends} task={task} measure="duration_s" />
      <Plot trends={trends} task={task} measure="rows" />
    </div>
  );
}
