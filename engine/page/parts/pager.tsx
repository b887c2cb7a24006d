import { thousands } from "../../base/text.ts";
import { type Query, withQuery } from "../links.ts";

export const PAGE_SIZE = 50;

export interface Page<Item> {
  items: Item[];
  /** From 1. */
  number: number;
  total: number;
}

/** The page of a list that `query.page` names, or else the one with the wanted item, among the items that match `query.find`. */
export function paged<Item>(all: Item[], nameOf: (item: Item) => string, query: Query, wanted?: string): Page<Item> {
  const find = query.find?.trim().toLowerCase() ?? "";
  const found = all.filter((item) => nameOf(item).toLowerCase().includes(find));
  const asked = Math.trunc(Number(query.page)) ||
    Math.floor(found.findIndex((item) => nameOf(item) === wanted) / PAGE_SIZE) + 1;
  const number = Math.max(1, Math.min(asked, Math.ceil(found.length / PAGE_SIZE)));
  return { items: found.slice((number - 1) * PAGE_SIZE, number * PAGE_SIZE), number, total: found.length };
}

/** A link that looks like a button, and stays in its place when it has nowhere to go. */
export function Step({ href, children }: { href: string | false | undefined; children: string }) {
  return href ? <a class="button" href={href}>{children}</a> : <a class="button" aria-disabled="true">{children}</a>;
}

/** The search box and the steps of a list of tasks that is too long for one page. */
export function Pager({ page, path, query }: { page: Page<unknown>; path: string; query: Query }) {
  const { number, total, items } = page;
  if (total <= PAGE_SIZE && !query.find) return null;
  const first = (number - 1) * PAGE_SIZE;
  const to = (other: number) => withQuery(path, { ...query, page: String(other) });
  return (
    <div class="pager">
      <form action={path} role="search">
        {["before", "pipeline"].map((name) =>
          query[name] && <input key={name} type="hidden" name={name} value={query[name]} />
        )}
        <input
          id="find"
          type="search"
          name="find"
          value={query.find}
          placeholder="Find a task"
          aria-label="Find a task"
        />
      </form>
      <nav class="steps" aria-label="Pages of tasks">
        <span class="muted">
          {total
            ? `${thousands(first + 1)}–${thousands(first + items.length)} of ${thousands(total)}`
            : "No task matches"}
        </span>
        <Step href={number > 1 && to(number - 1)}>Previous</Step>
        <Step href={first + items.length < total && to(number + 1)}>Next</Step>
      </nav>
    </div>
  );
}
