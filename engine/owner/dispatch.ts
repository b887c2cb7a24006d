import { ifExists } from "../base/errors.ts";
import type { Changes, Start } from "../plan/agenda.ts";
import type { Entry } from "../plan/backlog.ts";
import { isByHand } from "../plan/decide.ts";
import type { Project } from "../project/model.ts";
import { runningRow } from "../runner/attempt.ts";
import { Batcher } from "../runner/batch.ts";
import { appendAttempts } from "../store/ledger.ts";
import type { Session } from "../store/session.ts";
import type { Attempt, Request } from "../store/tables.ts";
import type { Engine } from "./engine.ts";
import { runFile } from "./paths.ts";
import { saveCode } from "./recovery.ts";
import { handOver, insertRequests, setState } from "./requests.ts";

/** Carries out what the agenda decides: starts attempts, stores skips, closes requests. */
export class Dispatcher {
  #batcher?: Batcher;
  /** The reading of the project whose SQL has been stored. */
  #saved?: Project;
  /** It exists from this process's first attempt until it stops cleanly, so finding it at the start means a crash. */
  readonly #mark: string;

  constructor(readonly engine: Engine) {
    this.#mark = runFile(engine.options.dir, "working");
  }

  get #batches(): Batcher {
    if (!this.#batcher) {
      this.#batcher = new Batcher(this.engine, !!ifExists(() => Deno.statSync(this.#mark)));
      Deno.writeTextFileSync(this.#mark, "");
    }
    return this.#batcher;
  }

  stopped(): void {
    if (this.#batcher) ifExists(() => Deno.removeSync(this.#mark));
  }

  /** Takes in the attempts that have ended. */
  collect(): void {
    const { flights, agenda } = this.engine;
    for (const ended of flights.collect()) {
      agenda.record(ended.row);
      this.#batches.learn(ended);
      this.engine.emit({ type: "row", row: ended.row });
    }
  }

  #isHeld({ demands }: Start): boolean {
    const { holds } = this.engine;
    return holds.has("disk") || (holds.has("clock") && !demands.some(({ request }) => isByHand(request)));
  }

  /** Does what can be done now, and says whether there may be more to do at once. */
  async step(): Promise<boolean> {
    const { engine } = this;
    const { agenda, flights, store } = engine;
    if (agenda.needsPages) await store.use((db) => agenda.loadPages(db));
    const capacity = flights.capacity();
    const alone: [Start, Attempt][] = [];
    const seen = new Set<string>();
    let quick: Start | undefined;
    for (const start of agenda.ready()) {
      const { task, interval } = start;
      const key = task.current ? task.id : `${task.id} ${interval.start}`;
      if (seen.has(key) || this.#isHeld(start) || capacity.lack(task)) continue;
      seen.add(key);
      if (!this.#batches.accepts(start)) alone.push([start, runningRow(start, engine)]);
      else if (quick) continue;
      else quick = start;
      capacity.take(task);
    }

    const changes = agenda.takeChanges();
    const fresh = alone.flatMap(([{ book, task, interval }, row]) =>
      book.cell(task, interval)?.last === row ? [] : row
    );
    const finished = agenda.finished();
    const unsaved = (alone.length || quick) && this.#saved !== engine.project;
    let standing: Request[] = [];
    if (fresh.length || finished.length || unsaved || Object.values(changes).some((list) => list.length)) {
      await store.transaction(async (db) => {
        if (unsaved) await saveCode(db, engine.project);
        await appendAttempts(db, fresh);
        await this.#store(db, changes);
        standing = await this.#close(db, finished);
      });
      if (unsaved) this.#saved = engine.project;
    }
    for (const [start, row] of alone) {
      agenda.begin(start);
      agenda.record(row);
      flights.launch(start, row);
      engine.emit({ type: "row", row });
    }
    this.#announce(changes);
    for (const { request } of finished) agenda.remove(request.id);
    if (standing.length) {
      agenda.rebuild(engine.project, [
        ...agenda.requests.filter(({ key }) => !standing.some((made) => made.key === key)),
        ...standing,
      ]);
    }
    for (const { request } of finished) engine.emit({ type: "closed", request, cancelled: false });

    if (quick && !standing.length) {
      const batch = await this.#batches.run(
        quick,
        agenda,
        flights.capacity(),
        (db, changes) => this.#store(db, changes),
      );
      for (const { row } of batch?.ended ?? []) engine.emit({ type: "row", row });
      if (batch) this.#announce(batch.changes);
    }
    return !!quick || agenda.needsPages || finished.length > 0;
  }

  async #store(db: Session, { skipped, parked, unparked, ended }: Changes): Promise<void> {
    await appendAttempts(db, skipped);
    await insertRequests(db, parked);
    await setState(db, unparked, "closed");
    if (ended.length) await this.engine.alerts.runsEnded(db, ended);
  }

  #announce({ skipped, ended }: Changes): void {
    for (const row of skipped) this.engine.emit({ type: "row", row });
    for (const run of ended) this.engine.emit({ type: "run", run });
  }

  /** Gives the requests that take over what these could not do. */
  async #close(db: Session, finished: Entry[]): Promise<Request[]> {
    if (!finished.length) return [];
    const requests = finished.map(({ request }) => request);
    const standing = new Map<string | null, Request>();
    await setState(db, requests.map(({ id }) => id), "closed");
    for (const entry of finished) {
      for (const made of await handOver(db, entry, () => this.engine.nextNumber())) standing.set(made.key, made);
    }
    await this.engine.alerts.requestsClosed(db, requests);
    return [...standing.values()];
  }
}
