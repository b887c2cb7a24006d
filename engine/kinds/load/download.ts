import { TaskError } from "../../base/errors.ts";
import { thousands } from "../../base/text.ts";
import { connectionError, HttpError, request } from "../../io/http.ts";
import type { Context } from "../kind.ts";
import { documents, explainJson, fieldPath } from "./json.ts";
import { type Arrival, formatOfName } from "./open.ts";
import type { Scratch } from "./scratch.ts";
import { badFile, type Format, quoted, type Source } from "./source.ts";

interface Download {
  url: string;
  headers: Record<string, string>;
  /** Whether the records are a field of each page. */
  wrapped: boolean;
  /** The field that holds the next page's URL or, with `nextParam`, the value of that query parameter. */
  next?: string;
  nextParam?: string;
  optional: boolean;
}

const MAX_PAGES = 10_000;
/** The usual names of a field that points to the next page. */
const NEXT_LIKE = "(?i)next_?(page|url|link|cursor|token|page_?(token|url))?";

async function* bodyOf(response: Response, url: string, signal: AbortSignal) {
  try {
    yield* response.body ?? [];
  } catch (error) {
    throw connectionError(`The reply from ${url} broke off`, error, signal);
  }
}

function formatOfReply({ headers, url }: Response): Format | undefined {
  const type = headers.get("content-type") ?? "";
  if (/json/i.test(type)) return "json";
  return /csv|tab-separated/i.test(type) ? "csv" : formatOfName(new URL(url).pathname);
}

function nextLink({ headers }: Response): string | undefined {
  for (const [, target, parameters] of (headers.get("link") ?? "").matchAll(/<([^>]*)>((?:"[^"]*"|[^<"])*)/g)) {
    const [, inQuotes, bare] = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))/i.exec(parameters!) ?? [];
    if ((inQuotes ?? bare)?.toLowerCase().split(/\s+/).includes("next")) return target;
  }
}

/** Where a page's own fields say that the next one is. */
async function nextField(context: Context, page: Source, download: Download, linked: boolean) {
  const { next, nextParam } = download;
  const given = (field: string) => `coalesce(json_extract_string(json, ${field}), '') not in ('', 'false')`;
  const path = next ? fieldPath(next) : "null::varchar";
  const likelyNext = `case when regexp_full_match(k, '${NEXT_LIKE}') then ${given("k")} end`;
  const [row] = await context.read((db) =>
    db.rows<{ value: string | null; other: string | null }>(
      `select case when ${given(path)} then json_extract_string(json, ${path}) end as value,
         list_filter(json_keys(json), lambda k: ${likelyNext})[1] as other
       from ${documents([page], true)} order by value nulls last limit 1`,
    )
  ).catch((error) => explainJson(error, [page], context.signal));
  if (!row?.value) {
    // Otherwise a forgotten or misspelt key would load the first page alone, in silence.
    if (row?.other && !linked) throw badFile(page, `points to another page. To follow it, set next: ${row.other}.`);
    return undefined;
  }
  if (nextParam) {
    const url = new URL(download.url);
    url.searchParams.set(nextParam, row.value);
    return url.href;
  }
  if (/^(https?:|[/?.])|\?|\.json/i.test(row.value)) return row.value;
  const advice = "Name the query parameter that takes it, such as next_param: cursor.";
  throw badFile(page, `has ${next} = ${quoted(row.value)}, which is not a URL. ${advice}`);
}

/** Saves every page to disk. Gives none if the source is optional and not there. */
export async function downloadPages(
  context: Context,
  download: Download,
  scratch: Scratch,
  open: (arrival: Arrival) => Promise<Source>,
): Promise<Source[]> {
  const { signal, clock } = context;
  const originOf = (url: string) => URL.parse(url)?.origin;
  const pages: Source[] = [];
  const seen = new Set<string>();
  for (let url: string | undefined = download.url; url;) {
    const address = URL.parse(url)?.href.split("#")[0] ?? url;
    if (seen.has(address)) throw new TaskError("http", `The pages go round in a loop: ${url} comes up a second time.`);
    if (seen.add(address).size > MAX_PAGES) {
      throw new TaskError("http", `${download.url} has more than ${thousands(MAX_PAGES)} pages. Ask for larger ones.`);
    }
    const headers = originOf(url) === originOf(download.url) ? download.headers : undefined;
    let response: Response;
    try {
      response = await request(url, { headers, signal, clock });
    } catch (error) {
      if (download.optional && seen.size === 1 && error instanceof HttpError && error.status === 404) return [];
      throw error;
    }
    let next = nextLink(response);
    if (response.status !== 204) {
      const path = await scratch.save(bodyOf(response, url, signal));
      const name = new URL(response.url).pathname.replace(/.*\//, "");
      const page = await open({ path, shown: url, name, format: formatOfReply(response) });
      pages.push(page);
      if (download.wrapped) next = await nextField(context, page, download, next !== undefined) ?? next;
    }
    context.log(`GET ${url}: ${response.status}\n`);
    url = next && (URL.parse(next, response.url)?.href ?? next);
  }
  return pages;
}
