// The API takes a time of day as minutes after midnight.
document.addEventListener("input", ({ target }) => {
  if ("minutes" in target.dataset) target.form.elements.minutes.value = target.value && target.valueAsNumber / 60_000;
});
