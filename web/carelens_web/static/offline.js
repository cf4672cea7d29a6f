// A service worker that keeps the caregiver's page, so that it opens with no signal.
// The copy goes when they sign out, or when anyone signs in.

const CACHE = "carelens-phone";
const PAGE = "/my/visits";
const FILES = ["app.css", "visits.css", "forms.js", "charts.js", "people.js", "phone.js", "outbox.js", "checks.css", "checks.js", "pocket.js", "icon.svg", "icon-192.png", "icon-512.png", "manifest.webmanifest"].map((name) => `/static/${name}`);
const FETCH_TIMEOUT_MS = 6000;

async function fetchAndCache(request) {
  const response = await fetch(request, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
  if (response.ok && !response.redirected) {
    const copy = response.clone();
    await (await caches.open(CACHE)).put(request, copy);
  }
  return response;
}

async function fetchOrReadCache(request) {
  const fresh = await fetchAndCache(request).catch(() => Response.error());
  const failed = fresh.type === "error" || fresh.status >= 500;
  return (failed && (await caches.match(request, { ignoreVary: true }))) || fresh;
}

const cachePaths = (paths) => Promise.allSettled(paths.map(fetchAndCache));

addEventListener("install", (event) => event.waitUntil(cachePaths([PAGE, ...FILES]).then(() => skipWaiting())));
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  // An open page that refreshes itself must not get a copy that is older than it is.
  if (pathname === PAGE && event.request.mode !== "navigate") event.respondWith(fetchAndCache(event.request).catch(() => new Response()));
  else if (pathname === PAGE || FILES.includes(pathname)) event.respondWith(fetchOrReadCache(event.request));
  if (/^\/api\/v1\/(sign-in|sign-out|password)$/.test(pathname)) event.waitUntil(caches.delete(CACHE));
});
