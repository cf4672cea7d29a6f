// A form with data-preview lists the visits that it would affect, and is sent only once confirmed.
import { call, clearErrors, readFormValues, showProblem } from "./forms.js";

const EFFECTS = { removed: "removed", changed: "changed", added: "added", kept: "kept as arranged by hand" };
const dialog = document.getElementById("plan-preview");
let confirmedForm = null;

function buildItem({ day, effect, is_arranged_by_hand: isArrangedByHand, before, after }) {
  const date = new Date(day).toLocaleDateString("en-GB", { weekday: "short", day: "numeric", month: "short", timeZone: "UTC" });
  const note = isArrangedByHand && effect !== "kept" ? ", although arranged by hand" : "";
  const item = document.createElement("li");
  item.append(
    Object.assign(document.createElement("strong"), { textContent: `${date}: ${EFFECTS[effect]}${note}` }),
    Object.assign(document.createElement("small"), { textContent: effect === "changed" ? `${before} → ${after}` : (before ?? after) }),
  );
  return item;
}

function showPreview(visits) {
  const counts = Object.entries(EFFECTS)
    .map(([effect, label]) => [visits.filter((visit) => visit.effect === effect).length, label])
    .filter(([count]) => count)
    .map(([count, label]) => `${count} ${label}`);
  dialog.querySelector("[data-summary]").textContent = visits.length ? `Coming visits: ${counts.join(", ")}.` : "No coming visit is affected.";
  const byHandFirst = visits.toSorted((a, b) => b.is_arranged_by_hand - a.is_arranged_by_hand);
  dialog.querySelector("ul").replaceChildren(...byHandFirst.map(buildItem));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "confirm"), { once: true }));
}

// The second click of a double click must not answer the dialog that the first one opened.
dialog?.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());

for (const form of document.querySelectorAll("[data-preview]")) {
  form.addEventListener("submit", async (event) => {
    if (form === confirmedForm) return;
    event.preventDefault();
    if (form.ariaBusy) return;
    clearErrors(form);
    form.ariaBusy = "true";
    const url = `${form.dataset.api.split(" ")[1]}/preview`;
    const { ok, responseBody } = await call("POST", url, readFormValues(form)).catch(() => ({ responseBody: {} }));
    const isConfirmed = ok && (await showPreview(responseBody));
    form.ariaBusy = null;
    if (!ok) showProblem(form, responseBody);
    if (!isConfirmed) return;
    confirmedForm = form;
    form.requestSubmit();
    confirmedForm = null;
  });
}
