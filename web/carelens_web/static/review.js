// Deciding by keyboard, and marking a stretch of time by dragging across the timeline.

const firstOpenDecision = () => document.querySelector(".deciding [data-decision]");

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, input:not([type=radio], [type=checkbox])");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const form = event.target.closest("[data-decision]") ?? firstOpenDecision();
  const inList = event.target.matches("select");
  const ruling = form?.querySelectorAll("[name=ruling]")[Number(event.key) - 1];
  if (ruling) {
    ruling.click();
    form.elements.reason.focus();
  } else if (event.key === "Enter" && inList && form?.contains(event.target)) {
    form.requestSubmit();
  } else if (event.key === "n" && !inList) {
    document.querySelector("[data-next]")?.click();
  } else {
    return;
  }
  event.preventDefault();
});

document.addEventListener("drawn", ({ target: chart }) => {
  chart.on("plotly_relayout", (change) => {
    const form = document.querySelector("[data-stretch][open]")?.closest("form");
    if (!form || !change["xaxis.range[0]"]) return;
    const asInput = (time) => time.replace(" ", "T").slice(0, 19);
    form.elements.stretch_starts_at.value = asInput(change["xaxis.range[0]"]);
    form.elements.stretch_ends_at.value = asInput(change["xaxis.range[1]"]);
    const whose = form.elements.stretch_caregiver_id;
    if (whose) whose.value = chart.closest("[data-timeline]").dataset.timeline;
  });
});
