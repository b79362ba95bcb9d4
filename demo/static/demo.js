// The demo's form and its view of the stream. The bell needs none of this.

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
  // What comes between these two is the stream's opening.
  if (name === "connect" || name === "ready") replaying = name === "connect";
  show(frame, replaying && name === "notification" ? "replayed" : name);
});

const form = /** @type {HTMLFormElement} */ (document.getElementById("send"));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const output = find("output");
  output.value = "Sending…";
  try {
    const reply = await fetch(form.action, { method: "POST", body: new FormData(form) });
    output.value = (await reply.json()).message;
  } catch {
    output.value = "That didn't go through. Reload the page and try again.";
  }
});
find("[name=everyone]").addEventListener("change", () => {
  find("[name=to]").disabled = find("[name=everyone]").checked;
});

// This is the bell's own connection, so cutting it cuts the bell off too.
const { connection = "", options = "" } = find("#demo").dataset;
/** @type {typeof import("../../notifications/web/static/connection.js")} */
const { connect } = await import(connection);
const inbox = connect(JSON.parse(options));
let cut = false;

function showStatus() {
  const status = find("#status");
  if (status.className !== inbox.status) status.textContent = status.className = inbox.status;
}
inbox.addEventListener("change", showStatus);
showStatus();

find("#cut").addEventListener("click", () => {
  cut = !cut;
  find("#cut").textContent = cut ? "Reconnect" : "Cut the connection";
  show(cut ? "Cut. Send something, then reconnect." : "Reconnecting from the last id.", "note");
  if (cut) inbox.stop();
  else inbox.start();
});
