// The service worker that shows pushes. Its scope has no pages, so it handles none of the site's
// requests, and leaves the site's own worker alone. payload.py makes the messages.

/**
 * @typedef {{ id: number, type: string, group_id: string | null }} Pushed
 * @typedef {{ url?: string, item?: Pushed }} Target
 */

/** @type {any} The types of a page and of a worker can't be checked together. */
const worker = self;
const ROUTES = new URL("../../", location.href);

worker.addEventListener("install", () => worker.skipWaiting());
on("push", (event) => show(event.data.json()));
on("notificationclick", ({ notification }) => {
  notification.close();
  return follow(notification.data);
});
on("pushsubscriptionchange", (event) => renew(event.oldSubscription, event.newSubscription));

/** @param {string} type @param {(event: any) => Promise<unknown>} work */
function on(type, work) {
  worker.addEventListener(type, (/** @type {any} */ event) => event.waitUntil(work(event)));
}

/** @param {any} message */
async function show({ title, body, tag, lang, dir, icon, time, url, item, replaces = [] }) {
  const options = { body, tag, lang, dir, icon: icon && address(icon), timestamp: time };
  // Closed first, as iOS would show the new one beside an old one with its tag.
  let silent;
  for (const shown of await worker.registration.getNotifications().catch(() => [])) {
    if (shown.tag === tag) silent = true; // as a replacement is elsewhere
    if (shown.tag === tag || replaces.includes(shown.tag)) shown.close();
  }
  await worker.registration.showNotification(title, { ...options, silent, data: { url, item } });
}

/** @param {Target} target */
async function follow({ url, item }) {
  const found = item && (item.group_id || !url) ? find(item).catch(() => null) : null;
  const mark = async () => item && post("read", { ids: [(await found)?.id ?? item.id] });
  // The page doesn't wait for the mark: a click lets a worker open one only for a moment.
  const open = async () => openPage(address(url ?? (await found)?.url ?? "/") ?? location.origin);
  await Promise.allSettled([mark(), open()]);
}

/** The item as it is now. A group's id changes, and a long url doesn't fit a push. @param {Pushed} item */
async function find({ id, type, group_id }) {
  const query = group_id ? { limit: "100", before: "" } : { limit: "1", before: `${id + 1}` };
  const reply = await fetch(new URL(`items?${new URLSearchParams({ ...query, type })}`, ROUTES));
  /** @type {{ items: (Pushed & { url: string | null })[] }} */
  const { items } = await reply.json();
  return items.find((each) => (group_id ? each.group_id === group_id : each.id === id));
}

/** @param {string} url */
async function openPage(url) {
  /** @type {{ url: string, focus(): Promise<unknown> }[]} */
  const tabs = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = tabs.find((each) => each.url === url);
  return tab ? tab.focus() : worker.clients.openWindow(url);
}

/** If this fails, as it does with no login, the next page of the site does it. @param {any} old @param {any} fresh */
async function renew(old, fresh) {
  const subscription =
    fresh ?? (old && (await worker.registration.pushManager.subscribe(old.options)));
  if (!subscription) return;
  await post("me/devices", { ...subscription.toJSON(), renews: true, old_endpoint: old?.endpoint });
}

/** @param {string} route @param {object} body */
function post(route, body) {
  const headers = { "Content-Type": "application/json" };
  return fetch(new URL(route, ROUTES), { method: "POST", headers, body: JSON.stringify(body) });
}

/** A web address, or nothing. @param {string} url */
function address(url) {
  const href = URL.canParse(url, location.origin) ? new URL(url, location.origin).href : "";
  return /^https?:/.test(href) ? href : undefined;
}
