// During a walk test, replaces each [data-live] element with its current version, and adds
// new sensors to the form without touching what has been typed there.

const POLL_INTERVAL_MS = 2000;

async function refreshPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const element of document.querySelectorAll("[data-live]")) {
    const current = page.getElementById(element.id);
    if (element.innerHTML !== current.innerHTML) element.replaceChildren(...current.childNodes);
    element.toggleAttribute("data-poll", current.hasAttribute("data-poll"));
  }
  for (const fieldset of page.querySelectorAll("#settings fieldset")) {
    if (!document.getElementById(fieldset.id)) document.querySelector("#settings > button").before(fieldset);
  }
}

async function pollWhileWalking() {
  while (document.querySelector("[data-poll]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    if (document.hidden) continue;
    const isOnline = await refreshPage().then(() => true, () => false);
    document.querySelector("[data-offline]")?.toggleAttribute("hidden", isOnline);
  }
}

pollWhileWalking();
