// Fills a <select> of people from the API, as its user types in the search box beside it.

const MAX_MATCHES = 50;
const DEBOUNCE_MS = 200;
const timers = new WeakMap();

async function searchPeople(input) {
  const { value: text, parentElement: label } = input;
  const [select, status] = [label.querySelector("select"), label.querySelector("[role=status]")];
  const url = `${input.dataset.searchPeople}?${new URLSearchParams({ q: text, limit: MAX_MATCHES })}`;
  const response = await fetch(url).catch(() => null);
  const people = response?.ok ? await response.json() : null;
  if (input.value !== text) return;
  if (!people) return (status.textContent = "The search failed. Try again.");
  // The choice changes only when its user changes it.
  const retained = [...select.options].filter((option) => !option.value || option.selected);
  const added = people.filter((person) => person.id !== select.value);
  select.replaceChildren(...retained, ...added.map((person) => new Option(person.name, person.id)));
  retained.at(-1).selected = true;
  const hasMore = response.headers.has("Link");
  status.textContent = hasMore ? `Over ${MAX_MATCHES} found. Type more.` : people.length ? `${people.length} found. Choose above.` : "Nobody found.";
}

document.addEventListener("input", ({ target }) => {
  if (!target.dataset.searchPeople) return;
  clearTimeout(timers.get(target));
  timers.set(target, setTimeout(searchPeople, DEBOUNCE_MS, target));
});

// Enter would submit the form.
document.addEventListener("keydown", (event) => event.key === "Enter" && event.target.dataset.searchPeople && event.preventDefault());
