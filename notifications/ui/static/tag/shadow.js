// Gives a tag its shadow root and its styles, however it came into the page.

import { adoptStyles } from "../loader.js";

/** @type {Map<string, HTMLTemplateElement>} */
const lastTemplates = new Map();

/**
 * The browser makes the shadow root only at a page load. htmx and Turbo insert a plain template,
 * and save pages for Back without their shadow roots, so the element keeps a template too.
 * @param {HTMLElement} element
 */
export function ensureShadowRoot(element) {
  let template = element.querySelector("template");
  if (!template && element.shadowRoot) {
    template = element.appendChild(document.createElement("template"));
    for (const node of element.shadowRoot.children) template.content.append(node.cloneNode(true));
  }
  template ??= lastTemplates.get(element.localName) ?? document.createElement("template");
  lastTemplates.set(element.localName, template);

  let root = element.shadowRoot;
  if (!root) {
    const content = document.importNode(template.content, true);
    for (const link of content.querySelectorAll("link")) link.remove();
    root = element.attachShadow({ mode: "open" });
    root.append(content);
  }
  dropRenderedItems(element);
  // A document accepts only the nonce of its first load, so a <link> that came later is refused.
  // An adopted sheet needs no nonce.
  const links = [...root.querySelectorAll("link")];
  const isStyled = links.length && links.every(hasRules);
  if (!isStyled) adoptStyles(root, element.dataset.styles?.split(" ") ?? []);
  return root;
}

/** Those in the element's template, which is saved with the page. @param {HTMLElement} element */
export function dropRenderedItems(element) {
  element.querySelector("template")?.content.querySelector(".rendered")?.remove();
}

/** @param {HTMLLinkElement} link */
function hasRules(link) {
  try {
    return !!link.sheet?.cssRules.length;
  } catch {
    return false; // it was refused, or is still loading
  }
}
