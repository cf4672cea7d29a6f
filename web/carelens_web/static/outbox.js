// Requests that are stored on the phone first, and sent until the server has answered them.
import { call } from "./forms.js";

const TIMEOUT_MS = 15_000;
const REFUSAL_STATUSES = [403, 404, 409, 413, 422];

export class Outbox {
  #key;

  constructor(key) {
    this.#key = key;
  }

  load() {
    return JSON.parse(localStorage.getItem(this.#key) ?? "[]");
  }

  #save(entries) {
    localStorage.setItem(this.#key, JSON.stringify(entries));
  }

  add(entry) {
    this.#save([...this.load(), entry]);
  }

  update(id, changes) {
    this.#save(this.load().map((entry) => (entry.id === id ? { ...entry, ...changes } : entry)));
  }

  remove(id) {
    this.#save(this.load().filter((entry) => entry.id !== id));
  }

  // Removes an accepted entry and marks a refused one. `delayReason` is set if it must be sent again.
  async send(id, method, url, body) {
    const timeout = new Promise((resolve) => setTimeout(resolve, TIMEOUT_MS, {}));
    const { ok, status, responseBody } = await Promise.race([call(method, url, body), timeout]).catch(() => ({}));
    if (status === 401) return { delayReason: "You are signed out: reload this page and sign in." };
    // Only Carelens's own response settles an entry; a Wi-Fi sign-in page says 200 too.
    if (ok && responseBody.id) this.remove(id);
    else if (REFUSAL_STATUSES.includes(status) && responseBody.detail) this.update(id, { refusal: responseBody.detail });
    else return { delayReason: "No signal." };
    return { responseBody: ok ? responseBody : null };
  }
}
