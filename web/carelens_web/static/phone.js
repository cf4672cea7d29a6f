// Every tap is stored on the phone with its time first, and sent when there is signal.
import { Outbox } from "./outbox.js";

const page = document.querySelector("[data-caregiver]");
const outbox = new Outbox(`carelens-taps-1-${page.dataset.caregiver}`);
const LOCATION_TIMEOUT_MS = 8000;
const RETRY_INTERVAL_MS = 15_000;
const REFRESH_INTERVAL_MS = 60_000;
// The card changes under the finger, so the second tap of a double tap would hit another control.
const DOUBLE_TAP_MS = 900;
const MIN_STAY_MS = 60_000;
const SCAN_WINDOW_MS = 12 * 3_600_000;
const EARLY_MS = 3_600_000;
const NAMES = { "check-in": "check-in", "check-out": "check-out", mark: "tick" };

const findCard = (tap) => page.querySelector(`[data-visit="${tap.visit}"]`);
const formatTime = (tap) => new Date(tap.at).toLocaleTimeString("en-GB", { timeStyle: "short", timeZone: tap.zone });

function showTap(tap) {
  const card = findCard(tap);
  if (!card) return;
  if (tap.kind === "mark") {
    const row = card.querySelector(`[data-task="${CSS.escape(tap.task)}"]`);
    if (!row) return;
    row.querySelector("input").checked = tap.mark === "done";
    row.querySelector("select").value = tap.mark === "done" ? "" : (tap.mark ?? "");
  } else if (!tap.isRepeat) {
    card.querySelector(`[data-time="${tap.kind}"]`).textContent = formatTime(tap);
    if (card.dataset.step !== "left") card.dataset.step = tap.kind === "check-in" ? "here" : "left";
  }
}

function showOutbox(why) {
  const waiting = outbox.load().filter((tap) => !tap.refusal);
  const notice = page.querySelector("[data-unsent]");
  notice.hidden = !waiting.length || !why;
  notice.textContent = `${why} Your taps are saved on this phone with their times (${waiting.length} waiting).`;
  page.querySelector("[data-refusals]").replaceChildren(...outbox.load().filter((tap) => tap.refusal).map(buildErrorNotice));
}

function buildErrorNotice(tap) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  const dismiss = Object.assign(document.createElement("button"), { className: "quiet small", textContent: "Dismiss" });
  dismiss.onclick = () => {
    outbox.remove(tap.id);
    location.reload();
  };
  notice.append(`Your ${NAMES[tap.kind]} at ${formatTime(tap)} for ${tap.title} was not accepted. ${tap.refusal} Tell your coordinator. `, dismiss);
  return notice;
}

function postTap({ id, visit, kind, task, mark, at, place, doorCode }) {
  const body = { at, place, mark, door_code: doorCode, sent_at: new Date().toISOString() };
  const path = kind === "mark" ? `tasks/${encodeURIComponent(task)}/mark` : kind;
  return outbox.send(id, kind === "mark" ? "PUT" : "POST", `/api/v1/visits/${visit}/${path}`, body);
}

// Resolves to why the rest must wait, if it must. The server takes a tap twice without harm.
async function sendInOrder() {
  for (let tap; (tap = outbox.load().find((one) => !one.refusal)); ) {
    if (tap.locatingUntil > Date.now()) return "";
    const { delayReason } = await postTap(tap);
    if (delayReason) return delayReason;
  }
  refreshVisits();
  return "";
}

let liveHtml = page.querySelector("[data-live]").innerHTML;
let refreshCount = 0;
const checkInTimes = new Map();
const doorCodes = new Map();

// Replaces the visits with the server's, and so also updates the offline copy.
async function refreshVisits() {
  const refreshId = ++refreshCount;
  const response = await fetch(location.pathname).catch(() => null);
  if (response?.redirected) {
    const notice = page.querySelector("[data-unsent]");
    notice.hidden = false;
    notice.textContent = "You are signed out, so these visits may be out of date. Reload this page and sign in.";
    return;
  }
  const html = response?.ok ? await response.text().catch(() => "") : "";
  const selector = `[data-caregiver="${page.dataset.caregiver}"] [data-live]`;
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector(selector);
  // A tap or a later request makes this response stale.
  if (!fresh || refreshId !== refreshCount || fresh.innerHTML === liveHtml) return;
  if (document.activeElement.matches("[data-live] select, [data-door-code]")) return;
  liveHtml = fresh.innerHTML;
  page.querySelector("[data-live]").replaceWith(fresh);
  showLocalState();
}

function showLocalState() {
  outbox.load().filter((tap) => !tap.refusal).forEach(showTap);
  for (const [visit, code] of doorCodes) {
    const field = findCard({ visit })?.querySelector("[data-door-code]");
    if (field) field.value = code;
  }
}

// The printed QR code opens this page with the resident and the code in the fragment.
function applyScannedCode() {
  const scan = new URLSearchParams(location.hash.slice(1));
  if (!scan.get("door")) return;
  history.replaceState(null, "", location.pathname);
  const getOffsetMs = (card) => (card.dataset.step === "here" ? 0 : Math.abs(new Date(card.dataset.starts) - Date.now()));
  const [card] = [...page.querySelectorAll('[data-step="coming"], [data-step="here"]')]
    .filter((card) => card.dataset.resident === scan.get("resident") && getOffsetMs(card) < SCAN_WINDOW_MS)
    .sort((a, b) => getOffsetMs(a) - getOffsetMs(b));
  const notice = page.querySelector("[data-scan-result]");
  notice.hidden = false;
  if (!card) {
    notice.textContent = "This door code is for a home where you have no open visit.";
  } else if (card.dataset.step === "here") {
    recordTap(card, { kind: "check-in", doorCode: scan.get("door"), isRepeat: true });
    notice.textContent = "Door code added to your check-in.";
  } else {
    doorCodes.set(card.dataset.visit, scan.get("door"));
    showLocalState();
    notice.textContent = `Door code scanned. Now check in to ${card.getAttribute("aria-label")}.`;
    card.querySelector("[data-tap]").focus();
  }
}

let sending = Promise.resolve();
function send() {
  if (outbox.load().length) sending = sending.then(sendInOrder).then(showOutbox);
}

function addLocation(id) {
  const finish = (place) => {
    outbox.update(id, { place, locatingUntil: 0 });
    send();
  };
  navigator.geolocation.getCurrentPosition(
    ({ coords: { latitude, longitude, accuracy } }) => finish({ latitude, longitude, accuracy_m: accuracy }),
    () => finish(),
    { timeout: LOCATION_TIMEOUT_MS, maximumAge: 60_000 },
  );
}

function recordTap(card, details) {
  const locates = details.kind !== "mark" && "sharesLocation" in page.dataset;
  const tap = {
    id: Math.random(),
    visit: card.dataset.visit,
    zone: card.dataset.zone,
    title: card.getAttribute("aria-label"),
    at: new Date().toISOString(),
    locatingUntil: locates ? Date.now() + LOCATION_TIMEOUT_MS : 0,
    ...details,
  };
  refreshCount++;
  outbox.add(tap);
  showTap(tap);
  if (locates) addLocation(tap.id);
  send();
}

function findWarning(card, kind) {
  if (kind === "check-in") {
    const isEarly = new Date(card.dataset.starts) - Date.now() > EARLY_MS;
    return isEarly && `This is ${card.getAttribute("aria-label")}, over an hour from now. Check in anyway?`;
  }
  const unanswered = [...card.querySelectorAll("[data-essential]")].filter((row) => !row.querySelector("input").checked && !row.querySelector("select").value);
  if (unanswered.length) return `Not ticked: ${unanswered.map((row) => row.dataset.essential).join(", ")}. Check out anyway?`;
  return Date.now() - checkInTimes.get(card.dataset.visit) < MIN_STAY_MS && "You have only just checked in. Check out anyway?";
}

page.addEventListener("click", ({ target }) => {
  const kind = target.dataset.tap;
  if (!kind) return;
  const card = target.closest("[data-visit]");
  const warning = findWarning(card, kind);
  if (warning && !confirm(warning)) return;
  page.inert = true;
  setTimeout(() => (page.inert = false), DOUBLE_TAP_MS);
  page.querySelector("[data-scan-result]").hidden = true;
  if (kind === "check-in") checkInTimes.set(card.dataset.visit, Date.now());
  recordTap(card, { kind, doorCode: kind === "check-in" ? doorCodes.get(card.dataset.visit) : undefined });
});
page.addEventListener("input", ({ target }) => {
  if (target.matches("[data-door-code]")) doorCodes.set(target.closest("[data-visit]").dataset.visit, target.value);
});
page.addEventListener("change", ({ target }) => {
  const mark = target.matches("select") ? target.value || null : target.checked ? "done" : null;
  const task = target.closest("[data-task]")?.dataset.task;
  if (!task) return;
  // A focused list holds back refreshes.
  if (target.matches("select")) target.blur();
  recordTap(target.closest("[data-visit]"), { kind: "mark", task, mark });
});

function refreshIfVisible() {
  if (document.hidden) return;
  // An automatic refresh must not postpone the session's idle expiry.
  document.cookie = "carelens_unattended=1; max-age=1; path=/; samesite=strict";
  refreshVisits();
}

showLocalState();
applyScannedCode();
send();
addEventListener("hashchange", applyScannedCode);
addEventListener("online", send);
addEventListener("online", refreshIfVisible);
addEventListener("check-sent", refreshIfVisible);
document.addEventListener("visibilitychange", refreshIfVisible);
setInterval(refreshIfVisible, REFRESH_INTERVAL_MS);
setInterval(send, RETRY_INTERVAL_MS);
navigator.serviceWorker?.register("/offline.js");
