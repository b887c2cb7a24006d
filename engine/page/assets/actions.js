import { logIn, refreshEagerly } from "./refresh.js";

const TOAST_MS = 5_000;

const toast = document.getElementById("toast");
const sending = new WeakSet();
let timer;

/** A refusal stays until the next message or a click on it. */
function say(text, refused) {
  clearTimeout(timer);
  toast.textContent = text;
  toast.className = refused ? "refused" : "";
  if (!refused) timer = setTimeout(() => toast.textContent = "", TOAST_MS);
}

toast.addEventListener("click", () => toast.textContent = "");

function fieldsOf(form) {
  const filled = [...form.querySelectorAll("input")].filter(({ value }) => value !== "");
  return Object.fromEntries(filled.map(({ name, type, value, checked }) => [
    name,
    type === "checkbox" ? checked : type === "number" ? Number(value) : value,
  ]));
}

/** Gives the reason if it was not done. */
async function send(form) {
  const response = await fetch(form.action, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(fieldsOf(form)),
  });
  if (response.status === 401) logIn();
  return response.ok ? "" : (await response.json()).error.message;
}

/** Sends a form to the API, and says what came of it. */
export async function submit(form) {
  if (sending.has(form)) return;
  sending.add(form);
  const { done } = form.dataset;
  const refusal = await send(form).catch(() => "canteen does not answer.");
  const dialog = form.closest("dialog");
  if (dialog) form.querySelector(".refusal").textContent = refusal;
  if (!refusal) {
    dialog?.close();
    // A ticked "force" must not be waiting there for the next run.
    form.reset();
    say(done);
    await refreshEagerly();
  } else if (!dialog?.open) say(refusal, true);
  sending.delete(form);
}
