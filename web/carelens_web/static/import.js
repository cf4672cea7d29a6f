// Shows an import's preview, and offers to import only a file with no refused row.

// Each effect's label and tone, in the order in which rows are listed.
const STYLES = {
  refused: ["Refused", "bad"],
  conflict: ["Conflict", "watch"],
  cancelled: ["Cancelled", "watch"],
  changed: ["Changed", "good"],
  skipped: ["Skipped", "unknown"],
  added: ["New", "good"],
  exists: ["Unchanged", "unknown"],
};
const EFFECTS = Object.keys(STYLES);
const MAX_LISTED_ROWS = 1000;

function summarise({ applied, rows }) {
  const groups = Object.groupBy(rows, (row) => row.effect);
  if (groups.refused) return `${groups.refused.length} of ${rows.length} rows cannot be imported. Correct the file or its columns, and preview it again.`;
  const counts = EFFECTS.filter((effect) => groups[effect]).map((effect) => `${groups[effect].length} ${STYLES[effect][0].toLowerCase()}`);
  const appliedCount = rows.filter((row) => ["added", "changed", "cancelled"].includes(row.effect)).length;
  const conflictText = groups.conflict ? " A conflict is not applied; correct it by hand." : "";
  return `${applied ? "Imported" : "Ready to import"} ${appliedCount} of ${rows.length} rows: ${counts.join(", ")}.${conflictText}`;
}

function showColumns(form, columns) {
  const fields = columns.map(({ header, field }) => {
    const label = form.querySelector("template").content.cloneNode(true);
    label.querySelector("span").textContent = header;
    const select = label.querySelector("select");
    select.value = field ?? "ignore";
    // The API compares headers by their words, and separates pairs with commas.
    select.addEventListener("change", () => (form.elements.columns.value += `${select.value}=${header.replaceAll(",", " ")},`));
    return label;
  });
  form.querySelector("[data-columns]").replaceChildren(...fields);
}

function showPreview(preview, report) {
  const rows = report.rows.toSorted((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));
  const body = preview.querySelector("tbody");
  body.replaceChildren();
  for (const row of rows.slice(0, MAX_LISTED_ROWS)) {
    const line = body.insertRow();
    Object.assign(line.insertCell(), { textContent: row.line, className: "number" });
    const [textContent, tone] = STYLES[row.effect];
    line.insertCell().append(Object.assign(document.createElement("span"), { textContent, className: `badge ${tone}` }));
    line.insertCell().textContent = row.text;
  }
  const notes = rows.length > MAX_LISTED_ROWS ? [...report.notes, `Only ${MAX_LISTED_ROWS} rows are listed, those that need attention first.`] : report.notes;
  preview.querySelector("[data-notes]").replaceChildren(...notes.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  preview.querySelector(".notice").textContent = summarise(report);
  preview.querySelector("[name=apply]").hidden = report.applied || rows[0].effect === "refused";
  preview.hidden = false;
}

for (const form of document.querySelectorAll("[data-import]")) {
  const preview = form.querySelector("[data-preview]");
  form.addEventListener("change", ({ target }) => {
    preview.hidden = true;
    if (target.type === "file") {
      form.elements.columns.value = "";
      showColumns(form, []);
    } else if (target.tagName === "SELECT" && form.checkValidity()) {
      form.requestSubmit();
    }
  });
  form.addEventListener("answered", (event) => {
    event.preventDefault();
    showColumns(form, event.detail.columns);
    if (event.detail.columns.some(({ field }) => !field)) form.querySelector("details").open = true;
    showPreview(preview, event.detail);
  });
}
