// Wait for the mailbox to change. A browser allows six connections to a server, so only one tab
// long-polls, and it tells the others.

import { look } from "./api.js";

// As long as the server lets a page wait.
const MAX_MS = 5000;
const tabs = new BroadcastChannel("changes");
let heard = null;
let waiting = null;

tabs.onmessage = ({ data }) => {
  heard = data;
  if (heard !== waiting?.seen) waiting?.stop.abort();
};
// A tab that is out of sight may be frozen, and must not keep the others waiting.
document.addEventListener("visibilitychange", () => document.hidden && waiting?.stop.abort());

/** The mailbox's version, once it may no longer be `seen`. */
export async function versionAfter(seen) {
  if (seen && !document.hidden && (heard ?? seen) === seen) {
    const stop = new AbortController();
    waiting = { seen, stop };
    const turn = AbortSignal.any([stop.signal, AbortSignal.timeout(MAX_MS)]);
    try {
      return await navigator.locks.request("changes", { signal: turn }, () => told(seen, stop.signal));
    } catch {
      // If the error is real, the plain request below hits it again.
    } finally {
      waiting = null;
    }
  }
  heard = null;
  return (await look("changes")).version;
}

async function told(after, signal) {
  const { version } = await look("changes", { after }, signal);
  tabs.postMessage(version);
  heard = null;
  return version;
}
