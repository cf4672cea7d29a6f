// Connecting a device: copying its details, and saying so when it is first heard.

const POLL_INTERVAL_MS = 2000;

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.closest(".copyable").querySelector("pre");
  getSelection().selectAllChildren(text);
  // The clipboard API is absent over plain HTTP, which is how a first trial often runs.
  await (navigator.clipboard?.writeText(text.textContent) ?? document.execCommand("copy"));
  target.textContent = "Copied";
});

async function waitForContact(deviceId, badge) {
  const lastContact = async () => {
    const response = await fetch(`/api/v1/devices/${deviceId}`).catch(() => null);
    return response?.ok ? (await response.json()).last_contact_at : undefined;
  };
  Object.assign(badge, { className: "badge unknown", textContent: "Waiting for its first data" });
  badge.dataset.device = deviceId;
  const before = badge.dataset.lastContact || null;
  while (badge.dataset.device === deviceId) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    const latest = document.hidden ? null : await lastContact();
    if (latest && new Date(latest) > new Date(before)) {
      return Object.assign(badge, { className: "badge good", textContent: "Receiving" });
    }
  }
}

for (const form of document.querySelectorAll("[data-show^=key-]")) {
  const badge = document.querySelector(`#${form.dataset.show} [data-heard]`);
  form.addEventListener("answered", ({ detail }) => {
    document.querySelector("[data-until-added]")?.replaceWith("Your first device is added. Now connect it.");
    waitForContact(detail.id, badge);
  });
}

const fromLink = document.querySelector("[data-from-link]");
const given = new URLSearchParams(location.hash.slice(1));
if (fromLink && given.has("key")) {
  for (const slot of fromLink.querySelectorAll("[data-field]")) slot.textContent = given.get(slot.dataset.field);
  fromLink.querySelector("[data-stream]").hidden = given.get("stream") !== "imu";
  fromLink.hidden = false;
  document.querySelector("[data-without-key]").hidden = true;
  history.replaceState(null, "", location.pathname);
}
