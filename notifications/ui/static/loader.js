// Fetches what a page doesn't need at first: the code of a tag's views, and copies of the styles.

export const PATIENCE_MS = 10_000;

/** @param {string} folder @param {string} names */
const inside = (folder, names) => names.split(" ").map((name) => `${folder}/${name}`);
const EDITS = [
  ...inside("edits", "edits changes actions choices preferences-loading doubt failures"),
  "edits/status-line",
  "row/item",
  "row/nodes",
  "row/subjects",
  "list/sight",
];
const LISTS = [
  ...inside("list", "listing list days pointer feed parting"),
  ...inside("row", "row avatars buttons time menu snooze-times"),
  ...EDITS,
];
const ROW_STYLES = inside("row", "rows avatars buttons menu");
/**
 * For each module that is loaded later: itself and all that it imports, directly or not, and that
 * bell.js doesn't; and its styles.
 * @type {Record<string, [string[], string[]]>}
 */
const BUNDLES = {
  views: [
    [
      ...inside("panel", "views panel"),
      ...inside("toasts", "toasts toast-home urgent open-toasts"),
      ...LISTS,
    ],
    ["tag/base", "bell", "panel/landscape", ...ROW_STYLES, "toasts/toasts"],
  ],
  inbox: [
    [...inside("inbox", "inbox place"), ...LISTS],
    ["tag/base", "tag/page", ...ROW_STYLES, "inbox/inbox"],
  ],
  preferences: [
    [...inside("preferences", "preferences switches rules"), "list/pointer", ...EDITS],
    ["tag/base", "tag/page", ...inside("preferences", "switch preferences")],
  ],
  rare: [
    [
      ...inside("tag", "rare small"),
      ...inside("workspace", "scope batch badge"),
      "watch/watch",
      "edits/doubt",
      ...inside("row", "nodes subjects"),
    ],
    [],
  ],
  timing: [[...inside("timing", "timing form"), "row/time"], ["timing/timing"]],
  push: [
    [...inside("push", "push device seen"), "list/sight"],
    ["preferences/switch", "push/push"],
  ],
};
const VERSION = import.meta.url.split("/").at(-2);

/** @type {Map<string, CSSStyleSheet>} */
const sheets = new Map();
/** @type {Map<string, any>} */
const modules = new Map();

/** The server has been upgraded since this page was loaded. */
export class Outdated extends Error {}

/**
 * Give a shadow root these styles with no `<link>`. Each is empty until it has been fetched.
 * @param {ShadowRoot} root @param {string[]} names
 */
export function adoptStyles(root, names) {
  root.adoptedStyleSheets = [...new Set([...root.adoptedStyleSheets, ...names.map(sheet)])];
  for (const name of names) loadStyles(name).catch(() => {}); // tried again with the bundle
}

/** @param {string} name Of a bundle. */
export function stylesOf(name) {
  return BUNDLES[name][1];
}

/** @param {string} name */
export function isLoaded(name) {
  return modules.has(name);
}

/** @param {string} name */
export async function loadBundle(name) {
  if (modules.has(name)) return modules.get(name);
  const [files] = BUNDLES[name];
  // Browsers never repeat an import that failed, and don't say why it did. So the files are
  // fetched into the cache first, which also gets them all in one round trip.
  const scripts = files.map(async (each) => (await download(`${each}.js`)).blob());
  await Promise.all([...stylesOf(name).map(loadStyles), ...scripts]);
  try {
    modules.set(name, await import(`./${files[0]}.js`));
    return modules.get(name);
  } catch (cause) {
    throw new Outdated("Only a reload can repeat this import.", { cause });
  }
}

/** @param {string} name */
function sheet(name) {
  const found = sheets.get(name) ?? new CSSStyleSheet();
  sheets.set(name, found);
  return found;
}

/** @param {string} name */
async function loadStyles(name) {
  if (sheet(name).cssRules.length) return;
  sheet(name).replaceSync(await (await download(`${name}.css`)).text());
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
