// Counts a running recording's time, and keeps each device's "Sending" up to date.

const timer = document.querySelector("[data-elapsed]");
const devices = document.querySelector("[data-wearables]");
const loadedAt = Date.now();

function showElapsed() {
  const seconds = Math.floor(Number(timer.dataset.elapsed) + (Date.now() - loadedAt) / 1000);
  timer.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

async function showSending() {
  const response = await fetch(devices.dataset.wearables).catch(() => null);
  if (!response?.ok) return;
  const { wearables } = await response.json();
  devices.querySelectorAll("[data-wearable] .badge").forEach((badge, number) => {
    const isSending = wearables[number]?.is_sending;
    badge.textContent = isSending ? "Sending" : "Not sending";
    badge.className = `badge ${isSending ? "good" : "watch"}`;
  });
}

if (timer) {
  showElapsed();
  setInterval(showElapsed, 500);
}
setInterval(() => document.hidden || showSending(), 10_000);
