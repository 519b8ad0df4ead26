// The token arrives in the URL. It is removed from there at once, and stored for this origin alone.

import { look, redeem } from "./api.js";
import { ask } from "./dialogs.js";
import { linkTo, place } from "./place.js";

export async function takeToken() {
  const { token = new URLSearchParams(location.search).get("token"), ticket } = place();
  if (!token && !ticket) return;
  history.replaceState(null, "", location.pathname + linkTo({ token: "", ticket: "" }).replace(/^#$/, ""));
  if (token) localStorage.token = token;
  else await redeem(ticket).then((answer) => (localStorage.token = answer.token), () => {});
  document.querySelector("dialog:has([type=password])")?.close();
}

export function askForToken() {
  return ask({
    title: "This board needs its token",
    about: "Open the link that postbox board printed, or paste it here.",
    label: "Link or token",
    field: { type: "password", autocomplete: "one-time-code", required: true },
    button: "Open the board",
    submit(typed) {
      const linked = new URLSearchParams(typed.trim().split("#token=").join("&token=")).get("token");
      localStorage.token = linked ?? typed.trim();
      return look("changes");
    },
  });
}
