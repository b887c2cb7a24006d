import { messageOf, TaskError } from "../base/errors.ts";
import { type Clock, systemClock } from "../time/clock.ts";

interface RequestOptions {
  method?: string;
  /** Sent only to the origin of the first URL, since they may hold a token. */
  headers?: Record<string, string>;
  body?: string;
  /** The only limit on how long the request takes. Its reason is what is thrown. */
  signal?: AbortSignal;
  /** Turns a `Retry-After` date into a wait, when the reply has no date of its own. */
  clock?: Clock;
}

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const EXCERPT_LENGTH = 200;

/** A reply that is not a success. */
export class HttpError extends TaskError {
  constructor(readonly status: number, message: string, retryAfterMs?: number) {
    super("http", message, { retryable: status === 408 || status === 429 || status >= 500, retryAfterMs });
  }
}

/** What a failed `fetch`, or a body that broke off, is to a task. */
export function connectionError(what: string, error: unknown, signal?: AbortSignal): unknown {
  if (signal?.aborted) return signal.reason;
  // The outer messages repeat the URL, spelt in a way that masking may not know.
  const cause = messageOf(error instanceof Error && error.cause || error).replace(/^.* for url \(\S*\): /, "");
  return new TaskError("connection", `${what}: ${cause}`, { retryable: true });
}

function retryAfterMs({ headers }: Response, clock: Clock): number | undefined {
  const value = headers.get("retry-after") ?? "";
  const ms = /^\d+$/.test(value)
    ? Number(value) * 1000
    : Date.parse(value) - (Date.parse(headers.get("date") ?? "") || clock.now());
  return ms > 0 ? ms : undefined;
}

/** The start of an error's body, which often says what is wrong. A web page says too much else first. */
async function excerpt(response: Response): Promise<string> {
  const reader = response.body?.getReader();
  const chunk = /html/.test(response.headers.get("content-type") ?? "")
    ? undefined
    : await reader?.read().catch(() => {});
  await reader?.cancel().catch(() => {});
  const text = new TextDecoder().decode(chunk?.value).replace(/\s+/g, " ").trim();
  // Cutting it could leave part of a secret, which would escape masking.
  return text && text.length <= EXCERPT_LENGTH ? `: ${text}` : ".";
}

/** Sends a request and gives the successful reply, whose body the caller must read or cancel. */
export async function request(address: string, options: RequestOptions = {}): Promise<Response> {
  const { signal, clock = systemClock } = options;
  let { method = "GET", body } = options;
  let url = URL.parse(address);
  const origin = url?.origin;
  for (let redirects = 0;; redirects++) {
    if (!url || !/^https?:$/.test(url.protocol)) {
      throw new TaskError("http", `${address} ${redirects ? "redirects to what is" : "is"} not an http or https URL.`);
    }
    // The address as written is what masking knows. Where it led may hold a key in its path or query.
    const name = redirects ? `${address} (redirected to ${url.origin})` : address;
    const headers = url.origin === origin ? options.headers : undefined;
    const response: Response = await fetch(url, { method, headers, body, signal, redirect: "manual" }).catch((error) =>
      Promise.reject(connectionError(`Could not reach ${name}`, error, signal))
    );
    if (response.ok) return response;
    const { status, statusText } = response;
    const location = response.headers.get("location");
    if (!REDIRECTS.includes(status) || location === null) {
      const message = `${name} answered ${`${status} ${statusText}`.trim()}${await excerpt(response)}`;
      throw new HttpError(status, message, retryAfterMs(response, clock));
    }
    await response.body?.cancel();
    if (redirects === MAX_REDIRECTS) {
      throw new TaskError("http", `${address} redirects more than ${MAX_REDIRECTS} times.`);
    }
    // Browsers do this after a 301 or 302 too, but then a message would count as delivered without having been.
    if (status === 303 && method !== "HEAD") [method, body] = ["GET", undefined];
    url = URL.parse(location, url);
  }
}
