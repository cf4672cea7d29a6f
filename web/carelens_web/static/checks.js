// The forms of a concern and of a mobility test. Each is stored on the phone until it is delivered.
import { readFormValues } from "./forms.js";
import { Outbox } from "./outbox.js";
import { recordPocketMotion } from "./pocket.js";

const RETRY_INTERVAL_MS = 15_000;
const HOLD_MS = 1500;
const DOUBLE_TAP_MS = 600;
const MIN_TIMED_S = 1.5;

const notices = document.querySelector("[data-outbox]");
const outbox = new Outbox(`carelens-checks-1-${notices.dataset.outbox}`);
const concernForm = document.querySelector("[data-concern]");
const trialForm = document.querySelector("[data-trial]");
const delivered = new Map();
let subject = { title: trialForm.closest("[aria-label]")?.ariaLabel };
let shownTrialId;
let delayReason = "";

const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);

function buildNotices(entry) {
  const createNotice = (tone, text) => createElement("p", { className: `notice ${tone}`, textContent: `${entry.title}: ${text} ` });
  if (entry.refusal) {
    const notice = createNotice("bad", `not accepted. ${entry.refusal} Phone your agency.`);
    notice.append(createElement("button", { type: "button", className: "quiet small", textContent: "Dismiss", onclick: () => (outbox.remove(entry.id), showNotices()) }));
    return [notice];
  }
  if (!entry.receipt) return [createNotice("watch", `Not sent yet. ${delayReason} It is saved on this phone, and is sent while this page is open.${entry.body.has_fallen ? " Report the fall by phone now." : ""}`)];
  const { id, refusal, phases = entry.receipt.measured?.phases ?? [], state } = entry.receipt;
  if (refusal) return [createNotice("watch", `sent, but it could not be timed. ${refusal}`)];
  const notice = createNotice("", phases.length ? `sent. It took ${(phases.at(-1).end_s - phases[0].start_s).toFixed(1)} s.` : "sent.");
  if (phases.length) notice.append(createElement("small", { textContent: phases.map((phase) => `${phase.name} ${(phase.end_s - phase.start_s).toFixed(1)} s`).join(" · ") }), " ");
  if (state) notice.append(createElement("a", { href: `/assessments/${id}`, textContent: "See the result" }));
  return [notice];
}

function showNotices() {
  const entries = [...outbox.load(), ...delivered.values()];
  const isInForm = (entry) => entry.id === shownTrialId;
  trialForm.querySelector("[data-result]").replaceChildren(...entries.filter(isInForm).flatMap(buildNotices));
  notices.replaceChildren(...entries.filter((entry) => !isInForm(entry)).flatMap(buildNotices));
}

async function sendWaiting() {
  const waiting = outbox.load().filter((entry) => !entry.refusal);
  // A concern goes before a recording, which is large.
  for (const entry of waiting.toSorted((a, b) => Number("task" in a.body) - Number("task" in b.body))) {
    const body = { ...entry.body, submission_id: entry.id, age_s: Math.max(0, (Date.now() - entry.savedAt) / 1000) };
    const outcome = await outbox.send(entry.id, "POST", entry.url, body);
    delayReason = outcome.delayReason ?? "";
    if (outcome.responseBody) {
      delivered.set(entry.id, { ...entry, receipt: outcome.responseBody });
      dispatchEvent(new Event("check-sent"));
    }
    showNotices();
    if (delayReason) return;
  }
}

let sending = Promise.resolve();
const send = () => (sending = sending.then(sendWaiting));

function submit(url, name, body) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  outbox.add({ id, url, title: `${name}, ${subject.title}`, savedAt: Date.now(), body: { ...body, visit_id: subject.visit } });
  send();
  return id;
}

function showProblem(form, message = "") {
  Object.assign(form.querySelector("[data-problem]"), { hidden: !message, textContent: message }).scrollIntoView({ block: "nearest" });
}

concernForm?.addEventListener("change", ({ target }) => {
  if (!target.checked) return;
  const asUsual = concernForm.elements.is_as_usual;
  for (const box of concernForm.querySelectorAll(":checked")) box.checked = (box === asUsual) === (target === asUsual);
});
concernForm?.addEventListener("submit", (event) => {
  event.preventDefault();
  const values = readFormValues(concernForm);
  if (!(values.has_fallen || values.is_as_usual || values.signs.length || values.note?.trim())) return showProblem(concernForm, "Tick a box or write what you noticed.");
  try {
    submit("/api/v1/me/concerns", values.has_fallen ? "Report of a fall" : "Report", values);
  } catch {
    return showProblem(concernForm, "This phone could not save the report. Phone your agency.");
  }
  concernForm.reset();
  concernForm.closest("dialog").close();
  showNotices();
  notices.scrollIntoView({ block: "center" });
});

const toggleButton = trialForm.querySelector("[data-action=toggle]");
const saveButton = trialForm.querySelector("[data-action=save]");
const stopwatch = { startedAt: null, elapsedS: 0, toggledAt: -Infinity, timer: null };

function showStep(step) {
  trialForm.dataset.step = step;
  showProblem(trialForm);
  for (const part of trialForm.querySelectorAll("[data-task]")) part.hidden = part.dataset.task !== trialForm.elements.task.value;
}

function showStopwatch() {
  const isRunning = stopwatch.startedAt !== null;
  if (isRunning) stopwatch.elapsedS = (performance.now() - stopwatch.startedAt) / 1000;
  trialForm.querySelector("[data-clock]").textContent = `${stopwatch.elapsedS.toFixed(1)} s`;
  toggleButton.textContent = isRunning ? "Stop" : stopwatch.elapsedS ? "Start again" : "Start";
  saveButton.hidden = isRunning || stopwatch.elapsedS < MIN_TIMED_S;
}

function stopStopwatch() {
  showStopwatch();
  clearInterval(stopwatch.timer);
  stopwatch.startedAt = null;
}

function submitTrial(result) {
  const { duration_s: _, recorded_at: __, ...details } = readFormValues(trialForm);
  try {
    shownTrialId = submit(trialForm.dataset.trial, trialForm.elements.task.selectedOptions[0].text, { ...details, ...result });
  } catch {
    showStep("setup");
    return showProblem(trialForm, "This phone could not save the result. Write it down and phone your agency.");
  }
  trialForm.elements.duration_s.value = "";
  showStep("done");
  showNotices();
}

function checkSafety() {
  const isConfirmed = trialForm.querySelector("[data-safety]").checked;
  showProblem(trialForm, isConfirmed ? "" : "First tick the safety check. If any of it is untrue, do not do the test.");
  return isConfirmed;
}

const TRIAL_ACTIONS = {
  async sense() {
    if (!checkSafety()) return;
    const stop = new AbortController();
    const holdButton = trialForm.querySelector("[data-hold]");
    const prompt = trialForm.querySelector("[data-prompt]");
    let timer;
    holdButton.onpointerdown = () => (timer = setTimeout(() => stop.abort(), HOLD_MS));
    holdButton.onpointerup = holdButton.onpointerleave = () => clearTimeout(timer);
    // A keyboard cannot be pressed by a pocket.
    holdButton.onclick = ({ detail }) => detail || stop.abort();
    prompt.textContent = "Starting the sensors";
    showStep("sensing");
    try {
      submitTrial({ motion: await recordPocketMotion((text) => prompt.textContent === text || (prompt.textContent = text), stop.signal) });
    } catch (error) {
      showStep("setup");
      showProblem(trialForm, `${error.message} You can use the stopwatch instead.`);
    }
  },
  stopwatch() {
    if (!checkSafety()) return;
    stopwatch.elapsedS = 0;
    showStopwatch();
    showStep("stopwatch");
  },
  toggle() {
    if (performance.now() - stopwatch.toggledAt < DOUBLE_TAP_MS) return;
    stopwatch.toggledAt = performance.now();
    if (stopwatch.startedAt === null) Object.assign(stopwatch, { startedAt: performance.now(), timer: setInterval(showStopwatch, 100) });
    else stopStopwatch();
    showStopwatch();
  },
  save: () => submitTrial({ duration_s: Number(stopwatch.elapsedS.toFixed(2)), by_stopwatch: true }),
  reset() {
    stopStopwatch();
    shownTrialId = null;
    showStep("setup");
    showNotices();
  },
};

trialForm.addEventListener("click", ({ target, detail }) => detail > 1 && target !== toggleButton || TRIAL_ACTIONS[target.dataset.action]?.());
trialForm.elements.task.addEventListener("change", () => showStep("setup"));
trialForm.addEventListener("submit", (event) => {
  event.preventDefault();
  if (trialForm.dataset.step !== "setup") return;
  const { completion = "completed", duration_s, recorded_at } = readFormValues(trialForm, event.submitter);
  if (completion === "completed" && !duration_s) return showProblem(trialForm, "Type the time in seconds.");
  submitTrial({ completion, recorded_at, duration_s: completion === "completed" ? duration_s : undefined });
});
trialForm.closest("dialog")?.addEventListener("cancel", (event) => trialForm.dataset.step === "sensing" && event.preventDefault());
trialForm.closest("dialog")?.addEventListener("close", TRIAL_ACTIONS.reset);

document.addEventListener("click", ({ target }) => {
  if ("close" in target.dataset) target.closest("dialog").close();
  if (!target.dataset.open) return;
  const card = target.closest("[data-visit]");
  const dialog = document.getElementById(target.dataset.open);
  if (subject.visit !== card.dataset.visit) for (const form of [concernForm, trialForm]) form.reset();
  subject = { visit: card.dataset.visit, title: card.ariaLabel };
  if (target.dataset.open === "trial") trialForm.elements.task.value = target.dataset.kind ?? "tug";
  dialog.querySelector("[data-subject]").textContent = subject.title;
  showStep("setup");
  showProblem(concernForm);
  dialog.showModal();
  dialog.scrollTop = 0;
});

showStep("setup");
showNotices();
send();
addEventListener("online", send);
setInterval(send, RETRY_INTERVAL_MS);
