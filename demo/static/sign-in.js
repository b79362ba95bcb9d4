// A browser keeps a link's #fragment through redirects, but not through a form.

const form = /** @type {HTMLFormElement} */ (document.querySelector("main form"));
form.action += location.hash;
