import type { Dependency, Task } from "../project/model.ts";
import { ALL_TIME, type Interval, type Span } from "../time/grid.ts";

/** The intervals of a dependency that must have succeeded: those that end within the reader's. It may hold none. */
export function requiredSpan({ task, span }: Dependency, interval: Interval): Span {
  const { grid } = task.pipeline;
  if (span === "order") return { start: interval.start, end: interval.start };
  if (span === "previous") return grid.before(interval);
  return { start: grid.at(interval.start).start, end: grid.at(interval.end).start };
}

/** The intervals of a dependency that go first if they are pending. */
export function awaitedSpan(reader: Task, dependency: Dependency, interval: Interval): Span {
  // A current-state task waits out a whole backlog, so that it runs once.
  if (reader.current) return ALL_TIME;
  if (dependency.task.current) return interval;
  const required = requiredSpan(dependency, interval);
  return dependency.span === "earlier" || dependency.span === "order"
    ? { start: -Infinity, end: required.end }
    : required;
}
