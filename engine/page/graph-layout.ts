import { directDependencies, nameFrom } from "../project/graph.ts";
import type { Pipeline, Task } from "../project/model.ts";

interface Box {
  task: Task;
  label: string;
  x: number;
  y: number;
  width: number;
  /** How many of its neighbours are not drawn. */
  hidden: number;
}

export interface Drawing {
  width: number;
  height: number;
  boxes: Box[];
  edges: { from: Task; to: Task; points: { x: number; y: number }[] }[];
  /** Whether every task is there. */
  whole: boolean;
}

export const BOX_HEIGHT = 46;
/** Labels are set in a fixed-width font, so that they can be measured here. */
const CHARACTER_WIDTH = 7.9;
const MAX_LABEL = 32;
/** A layout holds up the scheduler's thread, and its cost grows with the ranks that all its edges cross. */
const MAX_CROSSED_RANKS = 1_500;
const CACHED_DRAWINGS = 32;

interface Shape {
  before: Map<Task, Task[]>;
  neighbours: Map<Task, Task[]>;
  drawings: Map<string, Drawing>;
}

/** Each reading of the project makes new pipelines, so nothing here outlives an edit. */
const shapes = new WeakMap<Pipeline, Shape>();

function shapeOf(pipeline: Pipeline): Shape {
  const known = shapes.get(pipeline);
  if (known) return known;
  const before = new Map([...pipeline.tasks.values()].map((task) => [task, [...new Set(directDependencies(task))]]));
  const neighbours = new Map([...before].map(([task, others]) => [task, [...others]]));
  for (const [task, others] of before) {
    for (const other of others) {
      if (!neighbours.has(other)) neighbours.set(other, []);
      neighbours.get(other)!.push(task);
    }
  }
  const shape = { before, neighbours, drawings: new Map() };
  shapes.set(pipeline, shape);
  return shape;
}

function nearest({ neighbours }: Shape, centre: Task, limit: number): Set<Task> {
  const found = new Set([centre]);
  for (const task of found) {
    for (const other of neighbours.get(task)!) if (found.size < limit) found.add(other);
  }
  return found;
}

function edgesAmong({ before }: Shape, tasks: Set<Task>): [Task, Task][] {
  return [...before].flatMap(([to, others]) =>
    tasks.has(to) ? others.filter((from) => tasks.has(from)).map((from): [Task, Task] => [from, to]) : []
  );
}

/** The edges must be in the order of the graph. */
function crossedRanks(edges: [Task, Task][]): number {
  const ranks = new Map<Task, number>();
  const rank = (task: Task) => ranks.get(task) ?? 0;
  for (const [from, to] of edges) ranks.set(to, Math.max(rank(to), rank(from) + 1));
  return edges.reduce((sum, [from, to]) => sum + rank(to) - rank(from), 0);
}

async function layOut(shape: Shape, centre: Task, limit: number): Promise<Drawing> {
  const whole = shape.neighbours.size <= limit;
  const tasks = whole ? new Set(shape.neighbours.keys()) : nearest(shape, centre, limit);
  const edges = edgesAmong(shape, tasks);
  if (crossedRanks(edges) > MAX_CROSSED_RANKS) return layOut(shape, centre, Math.floor(tasks.size * 0.75));

  const { Graph, layout } = await import("@dagrejs/dagre");
  const graph = new Graph().setGraph({
    rankdir: "LR",
    ranker: "tight-tree",
    nodesep: 14,
    edgesep: 8,
    ranksep: 36,
    marginx: 16,
    marginy: 16,
  });
  const boxes = [...tasks].map((task) => {
    const name = nameFrom(centre, task);
    const label = name.length > MAX_LABEL ? `${name.slice(0, MAX_LABEL - 1)}…` : name;
    const hidden = shape.neighbours.get(task)!.filter((other) => !tasks.has(other)).length;
    const width = Math.ceil(Math.max(label.length, hidden ? 13 : 7) * CHARACTER_WIDTH) + 46;
    graph.setNode(task.id, { width, height: BOX_HEIGHT });
    return { task, label, hidden, width };
  });
  for (const [from, to] of edges) graph.setEdge(from.id, to.id, {});
  layout(graph);
  return {
    width: Math.ceil(graph.graph().width),
    height: Math.ceil(graph.graph().height),
    boxes: boxes.map((box) => {
      const { x, y } = graph.node(box.task.id);
      return { ...box, x: Math.round(x - box.width / 2), y: Math.round(y - BOX_HEIGHT / 2) };
    }),
    edges: edges.map(([from, to]) => {
      const [start, end] = [graph.node(from.id), graph.node(to.id)];
      // dagre aims at a box's middle. Edges read better when they leave by one side and arrive at the other.
      const points = [
        { x: start.x + start.width / 2, y: start.y },
        ...graph.edge(from.id, to.id).points.slice(2, -2),
        { x: end.x - end.width / 2, y: end.y },
      ];
      return { from, to, points: points.map(({ x, y }) => ({ x: Math.round(x), y: Math.round(y) })) };
    }),
    whole,
  };
}

/** A task's pipeline, with what that reads of others. If that is over `limit` boxes, the part nearest to the task. */
export async function drawingAround(centre: Task, limit: number): Promise<Drawing> {
  const shape = shapeOf(centre.pipeline);
  const { drawings } = shape;
  const [shared, own] = [`${limit}`, `${limit} ${centre.name}`];
  const drawing = drawings.get(shared) ?? drawings.get(own) ?? await layOut(shape, centre, limit);
  if (drawings.size > CACHED_DRAWINGS) drawings.clear();
  drawings.set(drawing.whole ? shared : own, drawing);
  return drawing;
}
