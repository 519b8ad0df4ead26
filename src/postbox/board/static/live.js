// Keep the page up to date, and say so plainly when that is not possible.

import { askForToken } from "./access.js";
import { silenceMs } from "./api.js";
import { versionAfter } from "./changes.js";
import { sentence } from "./dialogs.js";
import { byId, patch } from "./dom.js";
import { sleep } from "./times.js";

const RETRY_MS = 1000;
const MAX_REST_MS = 100;
const HIDDEN_MS = 20_000;
// The server answers even an idle page every five seconds.
const MAX_SILENCE_MS = 8000;

let goodAt = null;
let wake = () => {};

/** Calls `draw` now, after each change, and on each "stale" event; never twice at once. */
export async function stayLive(draw) {
  let running = null;
  let again = false;
  async function drain() {
    try {
      while (again) {
        again = false;
        await draw();
      }
      showState(null);
    } finally {
      running = null;
    }
  }
  const refresh = () => ((again = true), (running ??= drain()));
  addEventListener("stale", () => {
    wake();
    refresh().catch(showState);
  });
  document.addEventListener("visibilitychange", () => wake());
  // A suspended server takes connections, so no request fails.
  setInterval(() => silenceMs() > MAX_SILENCE_MS && showState({ reason: "offline" }), 1000);

  for (let version = ""; ; ) {
    try {
      version = await versionAfter(version);
      const began = performance.now();
      await refresh();
      // However busy the mailbox, the page pauses between refreshes.
      await (document.hidden ? doze(HIDDEN_MS) : sleep(Math.min(performance.now() - began, MAX_REST_MS)));
    } catch (error) {
      version = "";
      showState(error);
      if (error.reason === "token") await askForToken();
      else await doze(RETRY_MS);
    }
  }
}

const doze = (ms) => Promise.race([sleep(ms), new Promise((resolve) => (wake = resolve))]);

function showState(error) {
  if (error && !error.reason) console.error(error);
  if (!error) goodAt = new Date();
  const asOf = goodAt ? ` What you see is from ${goodAt.toLocaleTimeString([], { timeStyle: "short" })}.` : "";
  const lost = `The connection is lost.${asOf} The page will catch up when postbox board answers again.`;
  document.body.dataset.connection = error ? "lost" : "live";
  patch(byId("connection"), error ? "Not live" : "Live");
  patch(byId("trouble"), error && (error.reason === "offline" ? lost : sentence(error.message)));
  byId("trouble").hidden = !error;
}
