// The faces of an item's actors: a picture where there is one that loads, and else initials.
// An item with no actor shows its type's icon.

import { create, isWebAddress } from "./nodes.js";

/** @import { Actor } from "../types.js" */

const HUES = 8;
const letters = new Intl.Segmenter();

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * The title names them, so screen readers skip these.
 * @param {HTMLElement} box @param {Actor[]} actors @param {string} [icon] For an item with none.
 */
export function drawAvatars(box, actors, icon) {
  const content = JSON.stringify([actors, icon]);
  if (drawn.get(box) === content) return;
  drawn.set(box, content);
  box.replaceChildren(...actors.map((actor) => avatar(actor, actors.length > 1 ? 1 : 2)));
  if (actors.length || !icon || !isWebAddress(icon)) return;
  const image = box.appendChild(create("img", "icon"));
  image.addEventListener("error", () => (image.style.visibility = "hidden"));
  Object.assign(image, { alt: "", referrerPolicy: "no-referrer", src: icon });
}

/** @param {Actor} actor @param {number} mostLetters */
function avatar({ id, name, avatar: url }, mostLetters) {
  const face = create("span", "avatar");
  face.title = name;
  // Not text, which would be copied with the title.
  face.dataset.initials = initials(name).slice(0, mostLetters).join("");
  face.dataset.hue = `${[...id].reduce((sum, each) => sum + (each.codePointAt(0) ?? 0), 0) % HUES}`;
  if (!url || !isWebAddress(url)) return face;
  const image = face.appendChild(document.createElement("img"));
  image.addEventListener("load", () => face.classList.add("pictured"));
  image.addEventListener("error", () => image.remove());
  Object.assign(image, { alt: "", loading: "lazy", referrerPolicy: "no-referrer", src: url });
  return face;
}

/** Of the first word and the last. @param {string} name */
function initials(name) {
  const words = name.match(/[\p{L}\p{N}]\S*/gu) ?? name.match(/\S+/g) ?? [];
  const ends = words.filter((_, index) => index === 0 || index === words.length - 1);
  return ends.map((word) => letters.segment(word).containing(0)?.segment.toUpperCase());
}
