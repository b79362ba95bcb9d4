// Gives a tag its shadow root and its styles, however it came into the page.

import { loadStyles, styles } from "./loader.js";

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
    content.querySelector("link")?.remove();
    root = element.attachShadow({ mode: "open" });
    root.append(content);
  }
  ensureStyles(root);
  return root;
}

/**
 * A document accepts only the nonce of its first load, so a `<link>` that came later is refused.
 * An adopted sheet needs no nonce.
 * @param {ShadowRoot} root
 */
function ensureStyles(root) {
  if (root.adoptedStyleSheets.includes(styles) || hasRules(root.querySelector("link"))) return;
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, styles];
  loadStyles().catch(() => {}); // tried again when the panel is opened
}

/** @param {HTMLLinkElement | null} link */
function hasRules(link) {
  try {
    return !!link?.sheet?.cssRules.length;
  } catch {
    return false; // it was refused, or is still loading
  }
}
