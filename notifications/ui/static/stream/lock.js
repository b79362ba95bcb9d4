// Chooses one tab of a browser.

const REMIND_MS = 3000;

/**
 * @typedef {object} Claim
 * @property {string} name
 * @property {boolean} steal Take the lock from its holder, which seems to hang.
 * @property {AbortSignal} signal Gives up the lock, or the wait for it.
 * @property {() => void} granted
 * @property {() => void} stolen
 */

/** @param {Claim} claim */
export async function claimLock(claim) {
  const { name, steal, signal, granted, stolen } = claim;
  if (!navigator.locks) return elect(claim);
  try {
    await navigator.locks.request(name, steal ? { steal } : { signal }, () => {
      if (signal.aborted) return;
      granted();
      return new Promise((release) => signal.addEventListener("abort", release));
    });
  } catch (error) {
    if (signal.aborted) return;
    if (/** @type {Error} */ (error).name === "AbortError") stolen();
    else elect(claim); // the browser's settings block locks
  }
}

/**
 * Plain HTTP has no Web Locks. There a tab asks who holds the lock, and takes it if nobody
 * answers. A holder sends the time at which it took it, and of two holders the earlier yields.
 * @param {Claim} claim
 */
function elect({ name, steal, signal, granted, stolen }) {
  const tabs = new BroadcastChannel(`${name} lock`);
  let heldSince = 0;
  let timer = 0;

  function take() {
    heldSince = Date.now() + Math.random();
    tabs.postMessage(heldSince);
    // Again and again, as a tab that hangs may miss a message.
    timer = setInterval(() => tabs.postMessage(heldSince), REMIND_MS);
    granted();
  }

  function takeUnlessAnswered() {
    clearTimeout(timer);
    timer = setTimeout(take, 100 + Math.random() * 200);
  }

  tabs.onmessage = ({ data }) => {
    const isHolder = typeof data === "number";
    if (heldSince && isHolder && data > heldSince) {
      heldSince = 0;
      clearInterval(timer);
      stolen();
    } else if (heldSince) tabs.postMessage(heldSince);
    else if (isHolder) clearTimeout(timer);
    else if (data === "free") takeUnlessAnswered();
  };
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    if (heldSince) tabs.postMessage("free");
    tabs.close();
  });

  if (steal) return take();
  tabs.postMessage("who");
  takeUnlessAnswered();
}
