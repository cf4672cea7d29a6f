// Forms call the JSON API, so each rule is checked in one place and typed text is never lost.
//
//   <form data-api="POST /api/v1/things">   on success the page reloads, or:
//     data-then="/things/{id}"              goes there, filled from the response
//     data-show="id"                        reveals that element and fills its [data-field]s
//     data-confirm="Sure?"                  asks first
//     data-confirm-if="name"                but only if that field is filled in
//     data-needs-row="Tick one."            refuses, with that text, if no [data-include] box is ticked
//
// Empty fields are left out unless marked data-keep-empty, or data-nullable to send null.
// `name[]` gives a list, a checkbox
// with no value true or false, and each <fieldset data-row="name"> an object in a list, unless
// its [data-include] box is unticked. With a file input, the file is the body and the other
// fields go in the query.
//
// A form is safe to submit twice: it stays busy until the next page has loaded, and it keeps one
// Idempotency-Key until it succeeds, so a retry after a lost response is not applied again.
//
// A link with the class `export` inside a form gets the form's current values in its query.

const idempotencyKeys = new WeakMap();

function getIdempotencyKey(form) {
  // crypto.randomUUID is missing on plain HTTP.
  if (!idempotencyKeys.has(form)) idempotencyKeys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return idempotencyKeys.get(form);
}

export function readFormValues(scope, submitter) {
  const values = {};
  for (const field of scope.elements) {
    const row = field.parentElement.closest("[data-row]");
    if (row && row !== scope) continue;
    if (field.dataset.row) {
      values[field.dataset.row] ??= [];
      if (field.querySelector("[data-include]")?.checked ?? true) {
        values[field.dataset.row].push(readFormValues(field));
      }
    }
    if (!field.name || field.disabled || field.type === "file") continue;
    if (field.type === "submit" && field !== submitter) continue;
    const unticked = ["checkbox", "radio"].includes(field.type) && !field.checked;
    if (field.name.endsWith("[]")) {
      const list = (values[field.name.slice(0, -2)] ??= []);
      if (!unticked && field.value) list.push(field.value);
    } else if (field.type === "checkbox" && !field.hasAttribute("value")) {
      values[field.name] = field.checked;
    } else if (!unticked && (field.value || "keepEmpty" in field.dataset)) {
      values[field.name] = field.value;
    } else if ("nullable" in field.dataset) {
      values[field.name] = null;
    }
  }
  return values;
}

// Reads JSON lines of `progress`, which end with a `report` or with the `detail` of an error.
async function readProgress(response, bar) {
  let text = "";
  let message = {};
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk; !(chunk = await reader.read()).done; ) {
    text += chunk.value;
    if (!chunk.value.includes("\n")) continue;
    const lines = text.split("\n");
    text = lines.pop();
    message = JSON.parse(lines.at(-1));
    bar.value = message.progress ?? 1;
  }
  return { ok: "report" in message, responseBody: message.report ?? message };
}

export async function call(method, url, values, file, headers = {}, progressBar = null) {
  const options = { method, headers };
  if (file) {
    url += `${url.includes("?") ? "&" : "?"}${new URLSearchParams(values)}`;
    options.body = file;
  } else if (method !== "DELETE") {
    options.body = JSON.stringify(values);
    options.headers = { ...headers, "Content-Type": "application/json" };
  }
  const response = await fetch(url, options);
  if (progressBar && response.ok) return readProgress(response, progressBar);
  const responseBody = await response.json().catch(() => ({}));
  return { ok: response.ok, status: response.status, responseBody };
}

function showError(form, field, text) {
  const message = document.createElement("span");
  message.className = "error";
  message.role = "alert";
  message.textContent = text[0].toUpperCase() + text.slice(1);
  field?.setAttribute("aria-invalid", "true");
  const container = field?.closest(field.name.endsWith("[]") ? "fieldset, form" : "label, fieldset") ?? form;
  container.hidden = false;
  container.append(message);
  return message;
}

// Signing in takes place in another tab, so that this form keeps what was typed.
function showSignInLink(form) {
  const link = Object.assign(document.createElement("a"), { href: "/sign-in", target: "_blank", textContent: "Sign in again in a new tab" });
  showError(form, null, "You have been signed out, so this was not saved. ").append(link, ", then come back and try again. What you typed is still here.");
}

export function showProblem(form, problem) {
  if (problem.status === 401 && document.querySelector(".who")) return showSignInLink(form);
  const errors = problem.errors?.length ? problem.errors : [{ field: "" }];
  for (const error of errors) {
    const name = error.field.split(".")[0];
    const field = [...form.elements].find(
      (one) => name && one.type !== "hidden" && [name, `${name}[]`].includes(one.name),
    );
    const fallback = problem.detail ?? "The server did not answer. It is safe to try again.";
    showError(form, field, field ? error.cause : fallback);
    if (!field) break;
  }
  form.querySelector("[aria-invalid]")?.focus();
}

function showResponse(element, responseBody) {
  for (const slot of element.querySelectorAll("[data-field]")) {
    slot[slot.matches("img") ? "src" : "textContent"] = responseBody[slot.dataset.field];
  }
  element.hidden = false;
  element.scrollIntoView({ block: "nearest" });
}

export function clearErrors(form) {
  form.querySelectorAll(".error").forEach((message) => message.remove());
  form.querySelectorAll("[aria-invalid]").forEach((field) => field.removeAttribute("aria-invalid"));
}

// Resolves to true if the browser is leaving the page.
async function submitForm(form, submitter) {
  const [method, url] = form.dataset.api.split(" ");
  const file = form.querySelector("[type=file]")?.files[0];
  const values = readFormValues(form, submitter);
  const progressBar = form.querySelector("progress[data-streamed]");
  // A streamed call reports failure after its key is stored. It is safe to repeat without one.
  const headers = progressBar ? {} : { "Idempotency-Key": getIdempotencyKey(form) };
  progressBar?.removeAttribute("value");
  const { ok, responseBody } = await call(method, url, values, file, headers, progressBar).catch(() => ({ responseBody: {} }));
  if (!ok) return showProblem(form, responseBody);
  idempotencyKeys.delete(form);
  // Another script may cancel this to show the response in its own way.
  const answered = new CustomEvent("answered", { detail: responseBody, cancelable: true });
  if (!form.dispatchEvent(answered)) return;
  if (form.dataset.show) {
    showResponse(document.getElementById(form.dataset.show), { ...values, ...responseBody });
    form.reset();
  } else if (form.dataset.then) {
    location.assign(form.dataset.then.replace(/{(\w+)}/g, (_, key) => encodeURIComponent(responseBody[key])));
  } else {
    location.reload();
  }
  return !form.dataset.show;
}

function needsConfirmation(form) {
  const { confirm: question, confirmIf } = form.dataset;
  return question && (!confirmIf || form.elements[confirmIf].value);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api || event.defaultPrevented) return;
  event.preventDefault();
  if (form.ariaBusy || (needsConfirmation(form) && !confirm(form.dataset.confirm))) return;
  clearErrors(form);
  if (form.dataset.needsRow && !form.querySelector("[data-include]:checked")) return showError(form, null, form.dataset.needsRow);
  form.ariaBusy = "true";
  if (!(await submitForm(form, event.submitter))) form.ariaBusy = null;
});

// The back button can restore a page whose form was left busy.
addEventListener("pageshow", () => document.querySelectorAll("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

document.addEventListener("click", (event) => {
  // The second click of a double click can arrive after the response, or on the next page.
  if (event.detail > 1 && event.target.closest("form[data-api] button")) event.preventDefault();
  const link = event.target.closest("form a.export");
  if (!link) return;
  const form = link.closest("form");
  const { first_day: firstDay, last_day: lastDay } = form.elements;
  lastDay?.setCustomValidity(lastDay.value && firstDay?.value > lastDay.value ? "This is before the first day." : "");
  if (!form.reportValidity()) event.preventDefault();
  lastDay?.addEventListener("blur", () => lastDay.setCustomValidity(""), { once: true });
  const url = new URL(link.href);
  for (const [name, value] of new FormData(form)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  link.href = url;
});

// The cookie tells the server that this request must not postpone the session's idle expiry.
function reloadUnattended() {
  document.cookie = "carelens_unattended=1; max-age=1; path=/; samesite=strict";
  location.reload();
}

// A page that waits for a worker reloads, unless the reader has begun to do something on it.
const waiting = document.querySelector("[data-refresh]");
if (waiting) {
  const timer = setTimeout(reloadUnattended, waiting.dataset.refresh * 1000);
  for (const name of ["input", "submit"]) document.addEventListener(name, () => clearTimeout(timer));
  document.addEventListener("click", (event) => event.target.closest("summary") && clearTimeout(timer));
}

document.querySelector("[data-print]")?.addEventListener("click", () => print());
