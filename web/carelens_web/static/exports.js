// Fetches a download itself, so that a refusal is shown in the form and not as raw JSON.
// The button's formaction is the address; `:name` in it stands for that field's value.

async function download(form, button) {
  const values = new URLSearchParams(new FormData(form));
  const path = button.getAttribute("formaction").replace(/:(\w+)/, (_, name) => values.get(name));
  const response = await fetch(`${path}?${values}`);
  if (!response.ok) {
    const { errors, detail } = await response.json();
    const label = form.elements[errors?.[0]?.field]?.labels[0].firstChild.textContent.trim();
    return label ? `“${label}” ${errors[0].cause}.` : detail;
  }
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  return "";
}

for (const form of document.querySelectorAll("[data-download]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const problem = await download(form, event.submitter).catch(() => "The server could not be reached.");
    form.querySelector(".error").textContent = problem;
    form.ariaBusy = null;
  });
}
