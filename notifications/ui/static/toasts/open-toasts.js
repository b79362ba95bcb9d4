// Which urgent items still have their toasts, on every page and in every tab. Only ids are stored.

/** @import { Connection } from "../connection.js" */

/** @typedef {number | string} Key */

const MOST = 100;

/** @type {Map<string, string>} For where storage is blocked or full. */
const ofThisPage = new Map();

/** @param {Connection} connection */
const nameFor = ({ options: { url, account, scope = "" } }) =>
  `notifications urgent ${url} ${account}${scope}`;

/** @param {Connection} connection @returns {Key[]} */
export function openToasts(connection) {
  const name = nameFor(connection);
  try {
    return JSON.parse(ofThisPage.get(name) ?? localStorage.getItem(name) ?? "[]");
  } catch {
    return [];
  }
}

/** @param {Connection} connection @param {Key[]} keys */
export function setOpenToasts(connection, keys) {
  const [name, text] = [nameFor(connection), JSON.stringify([...new Set(keys)].slice(-MOST))];
  try {
    if (keys.length) localStorage.setItem(name, text);
    else localStorage.removeItem(name);
  } catch {
    ofThisPage.set(name, text);
  }
}
