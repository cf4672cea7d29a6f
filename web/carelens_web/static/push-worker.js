// A service worker that shows Web Push messages, and opens their page on a tap.

addEventListener("push", (event) => {
  const { title, body, path, is_urgent: isUrgent } = event.data.json();
  // `tag` replaces an earlier notification of the same alert, and `renotify` sounds again.
  const options = { body, data: path, tag: path, renotify: true, requireInteraction: isUrgent, icon: "/static/icon.svg" };
  event.waitUntil(registration.showNotification(title, options));
});

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(clients.openWindow(event.notification.data));
});
