// The token arrives in the URL. It is removed from there at once, and stored for this origin alone.

import { redeem, tryToken } from "./api.js";
import { ask, toast } from "./dialogs.js";
import { linkTo, place } from "./place.js";

const stopAsking = () => document.querySelector("dialog:has([type=password])")?.close();

/** Every tab uses the stored token, so a wrong one must not replace it. */
async function keep(token) {
  await tryToken(token);
  localStorage.token = token;
}

export async function takeToken() {
  const { token = new URLSearchParams(location.search).get("token"), ticket } = place();
  if (!token && !ticket) return;
  history.replaceState(null, "", location.pathname + linkTo({ token: "", ticket: "" }).replace(/^#$/, ""));
  try {
    if (!token) localStorage.token = (await redeem(ticket)).token;
    else if (!localStorage.token) localStorage.token = token;
    else if (token !== localStorage.token) await keep(token);
    stopAsking();
  } catch (error) {
    if (token && error.reason === "token") toast("The token in that link is wrong, so it was not used.", { bad: true });
  }
}

export function askForToken() {
  return ask({
    title: "This board needs its token",
    about: "Open the link that postbox board printed, or paste it here.",
    label: "Link or token",
    field: { type: "password", autocomplete: "one-time-code", required: true },
    button: "Open the board",
    submit: (typed) => keep(new URLSearchParams(typed.trim().split("#token=").join("&token=")).get("token") ?? typed.trim()),
  });
}

// Another tab has been given a token.
addEventListener("storage", ({ key }) => key === "token" && stopAsking());
