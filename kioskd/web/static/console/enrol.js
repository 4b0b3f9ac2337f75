// The enrolment dialog: guided at the kiosk's camera, or from files.

import { call, send } from "./api.js";
import { $, counted, el, openDialog, quiet, spoken } from "./dom.js";
import { words } from "./door.js";

const CONSENT = "confirmed by an operator";
const dialog = $("enrol");
const form = dialog.querySelector("form");
let running;

export function enrol(person, afterwards) {
  $("enrol-mode").hidden = !person.eyes.length;
  showStep("choices");
  openDialog(dialog, `Enrol ${person.person}`, {}, async ({ source, eye, mode }) => {
    const query = { name: person.person, consent: CONSENT, eye, mode: person.eyes.length ? mode : "new" };
    running = new AbortController();
    try {
      report(await (source === "camera" ? fromCamera : fromFiles)({ query, signal: running.signal }));
    } catch (failure) {
      showStep("choices");
      throw failure;
    } finally {
      $("door-camera").append($("preview"));
    }
    await afterwards();
  });
  showSource();
}

function showStep(step, lines = []) {
  $("enrol-choices").hidden = $("enrol-start").hidden = step !== "choices";
  $("enrol-live").hidden = step !== "live";
  $("enrol-report").replaceChildren(...lines.map((line) => el("li", {}, line)));
  const close = form.querySelector("[data-close]");
  close.textContent = step === "done" ? "Done" : "Cancel";
  if (dialog.open) (step === "choices" ? $("enrol-start") : close).focus();
}

function showSource() {
  $("enrol-files").hidden = form.files.disabled = form.source.value === "camera";
}

function fromFiles(options) {
  const body = new FormData();
  for (const file of form.files.files) body.append("file", file);
  showStep("waiting", [`Looking at ${counted(form.files.files.length, "file")}…`]);
  return call("POST", "/api/enrol/upload", { ...options, body });
}

async function fromCamera(options) {
  $("enrol-camera").append($("preview"));
  $("enrol-prompt").textContent = "Getting ready…";
  $("enrol-eyes").replaceChildren();
  showStep("live");
  const response = await send("POST", "/api/enrol/camera", options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const step of lines.map((line) => JSON.parse(line))) {
      if (step.type === "enrolled") return step;
      if (step.type === "failed") throw new Error(step.error);
      showProgress(step);
    }
  }
  throw new Error("The kiosk stopped answering.");
}

function showProgress({ type, ask, prompt, eyes }) {
  const text = type === "saving" ? "Checking and saving…" : words[prompt && prompt !== "no_eye" ? prompt : ask];
  if ($("enrol-prompt").textContent !== text) $("enrol-prompt").textContent = text;
  $("enrol-eyes").replaceChildren(
    ...Object.entries(eyes).map(([side, { done, quality }]) =>
      el("label", {},
        el("span", {}, `${spoken(side)} eye `, quality === null ? "" : quiet(`· quality ${Math.round(100 * quality)}%`)),
        el("progress", { value: done }),
      ),
    ),
  );
}

function report({ eyes, refused }) {
  const stored = Object.entries(eyes).map(([side, frames]) => `${counted(frames, "frame")} of ${["left", "right"].includes(side) ? `the ${side}` : "one"} eye`);
  const leftOut = form.source.value === "camera" ? [] : refused.map((line) => quiet(`Left out: ${line}`));
  showStep("done", [el("strong", {}, `Enrolled, with ${stored.join(" and ")}.`), ...leftOut]);
}

form.source.onchange = showSource;
dialog.onclose = () => running?.abort();
