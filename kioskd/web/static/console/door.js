// This door now: its camera, its state, its latest events, and the buttons that open it or keep it shut.

import { connect } from "../live.js";
import { call, newest } from "./api.js";
import { $, badge, confirmThen, el, named, onClick, quiet, sentence, toast, when } from "./dom.js";
import { details, label } from "./entries.js";

const STATES = { ok: ["In service", "good"], warning: ["In service, with warnings", "warn"], down: ["Out of service", "bad"] };
const EVENTS = 9;
const UNLOCK_MS = 5000; // A request that the browser still holds by then must not open the door later.
const fetchEvents = newest("/api/audit");

/** The screen's words, by key. */
export const words = {};
let state, shownEvents;

export const stateBadge = (status) => badge(...STATES[status]);

export async function loadState() {
  state = await call("GET", "/api/door");
  $("door-id").textContent = `“${state.door}”`;
  $("door-state").replaceChildren(state.mode === "observe" ? badge("Observing only", "warn") : "", " ", stateBadge(state.status));
  $("locked").hidden = !state.lockdown;
  $("lockdown").textContent = state.lockdown ? "End lockdown" : "Lock down";
  if ($("events").checkVisibility()) await loadEvents();
}

export const load = loadState;

async function loadEvents() {
  let entries;
  try {
    ({ entries } = await fetchEvents({ door: state.door, limit: EVENTS }));
  } catch (failure) {
    if (failure.name !== "AbortError") $("events-problem").textContent = `Only new decisions are shown. ${sentence(failure.message)}`;
    return;
  }
  $("events-problem").textContent = "";
  if (JSON.stringify(entries) === shownEvents) return;
  shownEvents = JSON.stringify(entries);
  $("events").replaceChildren(...entries.map(eventItem));
}

function eventItem(entry) {
  const brief = details(entry.decision || entry.kind === "lockdown" ? entry : { ...entry, detail: null });
  return el("li", {}, label(entry), el("span", {}, entry.person && named(entry.person), " ", quiet(brief)), when(entry.time, true));
}

/** Shown at once, and without the site's database. The audit log's own entry takes its place. */
function showOutcome(outcome) {
  shownEvents = null;
  $("events").prepend(eventItem({ ...outcome, kind: outcome.reason === "manual" ? "unlock" : "visit", unlocked: outcome.unlock === "sent" }));
  $("events").children[EVENTS]?.remove();
}

export function listen() {
  connect("/api/live", $("preview"), {
    settings: (settings) => Object.assign(words, settings.words),
    status: () => ($("offline").hidden = true),
    lost: () => ($("offline").hidden = false),
    prompt: ({ reason }) => ($("door-prompt").textContent = `Prompt: ${words[reason ?? "idle"]}`),
    outcome: showOutcome,
  });
}

onClick($("unlock"), async () => {
  await call("POST", "/api/unlock", { signal: AbortSignal.timeout(UNLOCK_MS) });
  toast("Unlock sent.");
});

onClick($("lockdown"), () => {
  const on = !state.lockdown;
  const [title, text, verb] = on
    ? ["Lock down?", "No door of the site will open, by iris or from a console, until the lockdown is ended.", "Lock down"]
    : ["End the lockdown?", "Every door of the site will let people in again, by their rules.", "End lockdown"];
  confirmThen(title, text, verb, () => call("PUT", "/api/lockdown", { body: { on } }), loadState);
});
