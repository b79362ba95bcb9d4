// The wire page's form and its view of the stream. The bell needs none of this.

/** @param {string} selector */
const find = (selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));

const log = find("#frames");
let replaying = false;

/** @param {string} text @param {string} kind */
function show(text, kind) {
  const following = log.scrollHeight - log.scrollTop < log.clientHeight + 40;
  log.append(Object.assign(document.createElement("pre"), { textContent: text, className: kind }));
  if (log.children.length > 300) log.firstChild?.remove();
  if (following) log.scrollTop = log.scrollHeight;
}

document.addEventListener("notifications:frame", (event) => {
  const frame = /** @type {CustomEvent<string>} */ (event).detail;
  const name = frame.match(/^event: (.*)/m)?.[1] ?? "retry";
  // What comes between these two is the replay.
  if (name === "connect" || name === "ready") replaying = name === "connect";
  show(frame, replaying && name === "notification" ? "replayed" : name);
});

const form = /** @type {HTMLFormElement} */ (document.getElementById("send"));
let key = ""; // names a message until the server has answered for it
let sending = false;

form.addEventListener("input", () => (key = ""));
find("#submit").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (sending) return;
  sending = true;
  key ||= crypto.getRandomValues(new Uint32Array(2)).join("-");
  const body = new FormData(form);
  body.set("key", key);
  const output = find("output");
  output.value = "Sending…";
  try {
    const signal = AbortSignal.timeout(10_000);
    const reply = await fetch(form.action, { method: "POST", body, signal });
    output.value = (await reply.json()).message;
    key = "";
  } catch {
    output.value = "No answer, so it may or may not be sent. Send again: it won't arrive twice.";
  }
  sending = false;
});
function showWhetherToIsUsed() {
  find("[name=to]").disabled = find("[name=everyone]").checked;
}
find("[name=everyone]").addEventListener("change", showWhetherToIsUsed);
// After Back, the browser ticks the box again by itself, and fires no event for that.
addEventListener("pageshow", () => setTimeout(showWhetherToIsUsed));

// This is the bell's own connection, so cutting it cuts the bell off too.
const { connection = "", options = "" } = find("#demo").dataset;
/** @type {typeof import("../../notifications/ui/static/connection.js")} */
const { connect } = await import(connection);
const inbox = connect(JSON.parse(options));

function showStatus() {
  const status = find("#status");
  const text = inbox.status === "live" && !inbox.live ? "polling" : inbox.status;
  status.className = inbox.status;
  if (status.textContent !== text) status.textContent = text;
  find("#cut").textContent = inbox.stopped ? "Reconnect" : "Cut the connection";
  find("#cut").disabled = inbox.status === "signed-out";
  // The log holds this account's notifications, which the next person must not read.
  if (inbox.status === "signed-out") log.replaceChildren();
}
inbox.addEventListener("change", showStatus);
addEventListener("pagehide", () => log.replaceChildren());
showStatus();

find("#cut").addEventListener("click", (event) => {
  if (event.detail > 1) return;
  if (inbox.stopped) {
    show("Reconnecting from the last id.", "note");
    inbox.start();
  } else {
    show("Cut. Send something, then reconnect.", "note");
    inbox.stop();
  }
});
