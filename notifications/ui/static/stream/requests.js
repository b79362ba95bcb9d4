// Calls to the server's routes, and what their answers say about the login.

/** @import { Options } from "../types.js" */

const TIMEOUT_MS = 30_000;

/**
 * Every request names its account, since the cookie may have become another's, and its language.
 * @param {Options} options
 * @param {string} route
 * @param {object} [query]
 * @param {RequestInit} [init]
 */
export function request({ url, account, language, headers }, route, query, init) {
  const target = new URL(route, new URL(url, location.href));
  target.search = `${new URLSearchParams({ ...query, account, language })}`;
  return fetch(target, {
    ...init,
    redirect: "manual",
    signal: init?.signal ?? AbortSignal.timeout(TIMEOUT_MS),
    headers: { ...headers, ...init?.headers },
  });
}

/**
 * A redirect or HTML comes from the host: its login page, or a maintenance page.
 * @param {Response} reply
 */
export function isPage(reply) {
  const isHtml = reply.headers.get("Content-Type")?.includes("html") ?? false;
  return reply.type === "opaqueredirect" || (reply.ok && isHtml);
}

/**
 * Ask whether the account is still signed in.
 * @param {Options} options
 * @returns {Promise<"yes" | "no" | "page" | "no answer">}
 */
export async function askIfSignedIn(options) {
  const reply = await request(options, "badge").catch(() => null);
  if (!reply) return "no answer";
  if (reply.status === 401) return "no";
  if (isPage(reply)) return "page";
  return reply.ok ? "yes" : "no answer";
}
