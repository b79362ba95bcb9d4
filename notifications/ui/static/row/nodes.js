// Helpers for the code that draws rows, and so loads later.

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {string} name Its part. */
export function create(tag, name) {
  const element = document.createElement(tag);
  element.part.add(name);
  return element;
}

/** Whether it is safe to follow or to load. @param {string} url */
export function isWebAddress(url) {
  return URL.canParse(url, location.href) && /^https?:/.test(new URL(url, location.href).protocol);
}
