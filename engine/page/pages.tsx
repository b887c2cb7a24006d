import { Hono } from "hono";
import type { Engine } from "../owner/engine.ts";

/** The status page's routes. They only read: its buttons call the API. */
export function pages(_engine: Engine): Hono {
  return new Hono();
}

/** The form that posts `token` and `next` to /login. */
export function loginPage(next: string, problem?: string): string {
  return `${next.length} ${problem ? "refused" : ""}`;
}
