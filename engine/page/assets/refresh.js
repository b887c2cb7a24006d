// @ts-ignore: assets.ts serves it from its npm package.
import { Idiomorph } from "./idiomorph.js";

const TIMEOUT_MS = 30_000;
/** A page waits this many times as long as its last answer took, so that it never keeps a slow machine busy. */
const REST_FACTOR = 5;
/** What a button started may take a moment to show, so the page looks again soon, a few times. */
const EAGER_MS = [300, 700, 1_500, 3_000];

const main = document.querySelector("main");
const outdated = document.getElementById("outdated");
let timer;
let eager = [];
let newest = 0;

export function logIn() {
  location.assign(`/login?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

/** Changes only what differs, and leaves alone what the reader has opened or typed. */
function merge(page) {
  document.title = page.title;
  Idiomorph.morph(main, page.querySelector("main"), {
    callbacks: {
      beforeNodeMorphed: (old) => !(old instanceof Element && old.matches("dialog[open], input:focus, [data-edited]")),
      beforeNodeRemoved: (old) => !old.open || old.tagName !== "DIALOG",
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
}

/** Gives what stands in the way, if anything does. */
async function load(number) {
  const response = await fetch(location.href, {
    headers: { accept: "text/html" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 401 || new URL(response.url).pathname === "/login") return logIn();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const problem = page.getElementById("problem");
  if (!response.ok && !problem) throw new Error(response.statusText);
  if (problem && !document.getElementById("problem")) return problem.textContent;
  if (number === newest) merge(page);
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden || !main.dataset.refreshS) return;
  const [number, began] = [++newest, performance.now()];
  const problem = await load(number).catch(() => "canteen does not answer.");
  if (number !== newest) return;
  const notice = problem ? `${problem} What is shown may be out of date. This page keeps trying.` : "";
  if (outdated.textContent !== notice) outdated.textContent = notice;
  outdated.hidden = !problem;
  const restMs = problem ? 0 : REST_FACTOR * (performance.now() - began);
  timer = setTimeout(refresh, eager.shift() ?? Math.max(main.dataset.refreshS * 1000, restMs));
}

export function refreshEagerly() {
  eager = [...EAGER_MS];
  return refresh();
}

export function keepFresh() {
  document.addEventListener("input", ({ target }) => target.dataset.edited = "");
  document.addEventListener("reset", ({ target }) => {
    for (const field of target.elements) delete field.dataset.edited;
  });
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, (main.dataset.refreshS ?? 0) * 1000);
}
