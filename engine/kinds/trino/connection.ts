import { resolve } from "node:path";
import { addSecret } from "../../base/secrets.ts";
import { suggest } from "../../base/text.ts";
import { LOOPBACK } from "../../io/mail.ts";
import type { Definition } from "../kind.ts";

/** An entry of `connections` in canteen.yaml. */
export interface Connection {
  /** The coordinator's URL. */
  trino: string;
  catalog: string;
  schema: string;
  user?: string;
  password?: string;
  token?: string;
  /** The path of a PEM file with the authority that signed the server's certificate. */
  ca?: string;
}

const REQUIRED = ["trino", "catalog", "schema"] as const;
const KEYS = [...REQUIRED, "user", "password", "token", "ca"];

/** Whether a request to this URL would show the connection's password or token to the network. */
export function exposesSecret({ password, token }: Partial<Connection>, { protocol, hostname }: URL): boolean {
  return !!(password || token) && protocol !== "https:" && !LOOPBACK.test(hostname);
}

function* problemsOf(entry: Partial<Connection>): Generator<string> {
  for (const key of Object.keys(entry)) {
    if (!KEYS.includes(key)) yield `has the unknown key "${key}".${suggest(key, KEYS)}`;
  }
  for (const key of REQUIRED) if (!entry[key]) yield `needs the key ${key}.`;
  if (entry.password && entry.token) yield "has both a password and a token. Remove one.";
  if (entry.password && !entry.user) yield "has a password, so it needs a user.";
  if (!entry.trino) return;
  const url = URL.parse(entry.trino);
  if (!url || !/^https?:$/.test(url.protocol)) yield "needs trino to be a URL that begins with http:// or https://.";
  else if (url.username || url.password) yield "has a user in its URL. Give it with the keys user and password.";
  else if (exposesSecret(entry, url)) {
    yield `would send its ${entry.token ? "token" : "password"} to another machine unencrypted. Use https://.`;
  }
}

/** Finds the connection that a task names, and reports what is wrong with it. */
export function defineConnection(name: string, { services: { connections }, dir, fault }: Definition): Connection {
  const known = Object.hasOwn(connections, name);
  const entry: Partial<Connection> = known ? connections[name]! : {};
  const problems = known ? problemsOf(entry) : [`does not exist.${suggest(name, Object.keys(connections))}`];
  for (const problem of problems) {
    fault(["connection"], `uses the connection "${name}", which in canteen.yaml ${problem}`);
  }
  // Even when they are written out, and not taken from a variable.
  for (const secret of [entry.password, entry.token]) addSecret(secret ?? "");
  return { trino: "", catalog: "", schema: "", ...entry, ca: entry.ca && resolve(dir, entry.ca) };
}
