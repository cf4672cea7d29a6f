// Subscribes this browser to Web Push and registers the subscription.

import { call } from "/static/forms.js";

async function activateWorker() {
  const registration = await navigator.serviceWorker.register("/static/push-worker.js");
  while (!registration.active) {
    const worker = registration.installing ?? registration.waiting;
    await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
  }
  return registration;
}

async function subscribe(name, applicationServerKey) {
  if (!isSecureContext) throw new Error("Notifications need Carelens to be served over HTTPS.");
  if (!("PushManager" in window)) {
    throw new Error("This browser has no notifications. On an iPhone, choose Share, Add to Home Screen, and open Carelens from there.");
  }
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("Notifications are blocked for this site. Allow them in the browser’s settings, then try again.");
  }
  const { pushManager } = await activateWorker();
  const options = { userVisibleOnly: true, applicationServerKey };
  const subscription = await pushManager.subscribe(options).catch(async (error) => {
    // InvalidStateError means that the existing subscription is for another server key.
    if (error.name !== "InvalidStateError") throw new Error(`The browser could not subscribe: ${error.message}`);
    await (await pushManager.getSubscription())?.unsubscribe();
    return pushManager.subscribe(options);
  });
  const { ok, responseBody } = await call("POST", "/api/v1/push-subscriptions", { name, ...subscription.toJSON() });
  if (!ok) throw new Error(responseBody.detail ?? "The server could not be reached.");
}

const form = document.querySelector("[data-push-key]");
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    await subscribe(form.elements.name.value, form.dataset.pushKey);
    location.reload();
  } catch (error) {
    Object.assign(form.querySelector(".error"), { hidden: false, textContent: error.message });
    form.ariaBusy = null;
  }
});
