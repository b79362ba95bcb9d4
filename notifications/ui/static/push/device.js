// This browser's push subscription. The server knows whether the user has turned it on: the browser
// only keeps that up, so nothing starts again by itself after a sign-out.

/** @import { Connection } from "../connection.js" */
/** @import { PushOptions } from "../types.js" */

const CHECK_MS = 3_600_000;
const PATIENCE_MS = 30_000;
const CHECKED = "notifications push checked";

/** Fires `change`. */
export class Subscription extends EventTarget {
  /** What the user last asked for, while that is under way. @type {boolean | undefined} */ wanted;
  hasFailed = false;
  #isOn;
  #connection;
  #options;
  #scope;

  /** @param {Connection} connection @param {PushOptions} options */
  constructor(connection, options) {
    super();
    this.#connection = connection;
    this.#options = options;
    this.#isOn = options.on;
    this.#scope = new URL(".", new URL(options.worker, location.href)).href;
  }

  get state() {
    const needs = ["PushManager", "Notification"];
    if (!navigator.serviceWorker || !needs.every((name) => name in window)) return "unsupported";
    if (Notification.permission === "denied") return "blocked";
    return this.#isOn && Notification.permission === "granted" ? "on" : "off";
  }

  /** Call it in a click, as only then may a page ask for permission. @param {boolean} isOn */
  async turn(isOn) {
    this.wanted = isOn;
    this.hasFailed = false;
    this.#changed();
    try {
      if (!isOn) await this.#alone(() => this.#turnOff());
      else if ((await Notification.requestPermission()) === "granted") {
        await this.#alone(() => this.#save(false));
      }
    } catch {
      this.hasFailed = true;
    }
    if (this.wanted === isOn) this.wanted = undefined;
    this.#changed();
  }

  /**
   * Renews what has expired or rotated, and ends what was another account's. It never asks the user.
   * @param {boolean} atOnce Otherwise, a subscription that looks right is checked once an hour.
   */
  async keepUp(atOnce) {
    if (this.state === "unsupported" || Notification.permission !== "granted") return;
    await this.#alone(async () => {
      const current = await this.#current();
      if (!current && !this.#isOn) return;
      const looksRight = current && this.#isOn && this.#hasOurKey(current) && wasChecked(current);
      if (atOnce || !looksRight) await this.#save(true);
    }).catch(() => {}); // the next page tries again
    this.#changed();
  }

  /** @param {boolean} renews */
  async #save(renews) {
    const old = await this.#current();
    /** @param {PushSubscription} subscription */
    const post = async (subscription) => {
      const body = { ...subscription.toJSON(), renews, old_endpoint: old?.endpoint };
      return { subscription, ...(await this.#connection.post("me/devices", body)) };
    };
    let reply = await post(old && this.#hasOurKey(old) ? old : await this.#subscribe(old));
    if (reply.push === "expired") reply = await post(await this.#subscribe(reply.subscription));
    this.#isOn = reply.push === "on";
    if (this.#isOn) noteCheck(reply.subscription);
    else await this.#end(reply.subscription);
  }

  async #turnOff() {
    const current = await this.#current();
    if (current) await this.#connection.post("me/devices/remove", { endpoint: current.endpoint });
    this.#isOn = false;
    if (current) await this.#end(current);
  }

  /** @param {PushSubscription} subscription */
  async #end(subscription) {
    for (const shown of (await (await this.#registration())?.getNotifications()) ?? [])
      shown.close();
    await subscription.unsubscribe();
  }

  /** @param {PushSubscription | null} old */
  async #subscribe(old) {
    await old?.unsubscribe();
    const registration = await navigator.serviceWorker.register(trusted(this.#options.worker));
    const options = { userVisibleOnly: true, applicationServerKey: this.#options.key };
    // A browser that can't reach its push service may never answer.
    const tooLong = new Promise((_, reject) => setTimeout(reject, PATIENCE_MS));
    const subscribed = activated(registration).then(() =>
      registration.pushManager.subscribe(options),
    );
    return /** @type {Promise<PushSubscription>} */ (Promise.race([subscribed, tooLong]));
  }

  async #current() {
    return (await (await this.#registration())?.pushManager.getSubscription()) ?? null;
  }

  /** Where ours is missing, the browser offers the site's own, whose subscription is not for us. */
  async #registration() {
    const found = await navigator.serviceWorker.getRegistration(this.#scope);
    return found?.scope === this.#scope ? found : undefined;
  }

  /** @param {PushSubscription} subscription */
  #hasOurKey({ options }) {
    const bytes = String.fromCharCode(...new Uint8Array(options.applicationServerKey ?? []));
    return bytes === atob(this.#options.key.replaceAll("-", "+").replaceAll("_", "/"));
  }

  /** One tab at a time, and in the order asked. @param {() => Promise<void>} work */
  #alone(work) {
    return navigator.locks.request(this.#scope, work);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

/** @param {ServiceWorkerRegistration} registration */
async function activated(registration) {
  while (!registration.active) {
    const next = registration.installing ?? registration.waiting;
    if (!next) throw new Error("The service worker did not start.");
    await new Promise((done) => next.addEventListener("statechange", done, { once: true }));
  }
}

/** For a page that requires Trusted Types. @type {any} */
let policy;

/** @param {string} url @returns {string} */
function trusted(url) {
  const rules = { createScriptURL: () => url };
  policy ??= Reflect.get(window, "trustedTypes")?.createPolicy("sse-notifications", rules);
  return policy?.createScriptURL(url) ?? url;
}

/** @param {PushSubscription} subscription */
function wasChecked({ endpoint }) {
  try {
    const [checked, time] = JSON.parse(localStorage.getItem(CHECKED) ?? "[]");
    return checked === endpoint && Math.abs(Date.now() - time) < CHECK_MS;
  } catch {
    return false;
  }
}

/** @param {PushSubscription} subscription */
function noteCheck({ endpoint }) {
  try {
    localStorage.setItem(CHECKED, JSON.stringify([endpoint, Date.now()]));
  } catch {
    // Storage is blocked or full, so every page checks.
  }
}
