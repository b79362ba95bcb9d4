// The Mail page: it keeps its mails and its log up to date, and shows none once its account has gone.

const POLL_MS = 3000;

const mails = /** @type {HTMLElement} */ (document.getElementById("mails"));
const log = /** @type {HTMLElement} */ (document.querySelector("#log ul"));
const signedOut = /** @type {HTMLElement} */ (document.getElementById("signed-out"));
const bell = /** @type {HTMLElement} */ (document.querySelector("notification-bell"));

function fitFrames() {
  for (const frame of mails.querySelectorAll("iframe")) {
    const page = frame.contentDocument?.documentElement;
    if (page?.querySelector("a")) frame.style.height = `${page.offsetHeight}px`;
  }
}
mails.addEventListener("load", fitFrames, true);
addEventListener("resize", fitFrames);
fitFrames();

/** @param {boolean} isGone */
function showWhetherGone(isGone) {
  signedOut.hidden = !isGone;
  if (isGone) for (const each of [mails, log]) each.replaceChildren();
}
new MutationObserver(() => {
  if (bell.getAttribute("status") === "signed-out") showWhetherGone(true);
}).observe(bell, { attributeFilter: ["status"] });

async function addNewMail() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(POLL_MS) });
  if (!reply.ok) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const latest = page.getElementById("mails");
  showWhetherGone(latest?.dataset.account !== mails.dataset.account);
  if (!latest || !signedOut.hidden) return;
  const added = [...latest.querySelectorAll(".mail")].filter((m) => !document.getElementById(m.id));
  if (added.length) mails.querySelector(":scope > p")?.remove();
  mails.prepend(...added);
  const lines = page.querySelector("#log ul");
  if (lines && lines.textContent !== log.textContent) log.replaceChildren(...lines.childNodes);
}
setInterval(() => document.hidden || addNewMail().catch(() => {}), POLL_MS);
