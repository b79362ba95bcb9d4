// Fetches what a page doesn't need at first: the list, the toasts, and a copy of the styles.

export const PATIENCE_MS = 10_000;

// All that views.js imports, directly or not, and that bell.js doesn't.
const VIEWS = "views panel toasts toast-home list row pointer feed changes time".split(" ");
const VERSION = import.meta.url.split("/").at(-2);

/** The server has been upgraded since this page was loaded. */
export class Outdated extends Error {}

/** For shadow roots that can't use the tag's `<link>`. It is empty until `loadStyles()` ends. */
export const styles = new CSSStyleSheet();

export async function loadStyles() {
  if (!styles.cssRules.length) styles.replaceSync(await (await download("bell.css")).text());
}

/** @type {typeof import("./views.js") | undefined} */
export let loadedViews;

export async function loadViews() {
  if (loadedViews) return loadedViews;
  // Browsers never repeat an import that failed, and don't say why it did. So the files are
  // fetched into the cache first, which also gets them all in one round trip.
  const modules = VIEWS.map(async (name) => (await download(`${name}.js`)).blob());
  await Promise.all([loadStyles(), ...modules]);
  try {
    loadedViews = await import("./views.js");
    return loadedViews;
  } catch (cause) {
    throw new Outdated("Only a reload can repeat this import.", { cause });
  }
}

/** @param {string} filename */
async function download(filename) {
  const init = { signal: AbortSignal.timeout(PATIENCE_MS) };
  const reply = await fetch(new URL(filename, import.meta.url), init);
  const version = reply.headers.get("Notifications-Version") ?? VERSION;
  if (reply.status === 404 || version !== VERSION) throw new Outdated(filename);
  if (!reply.ok || !/javascript|css/.test(reply.headers.get("Content-Type") ?? "")) {
    throw new Error(`${filename}: ${reply.status}`);
  }
  return reply;
}
