// The keys that work on every view.

import { compose } from "./composer.js";
import { show } from "./dialogs.js";
import { byId } from "./dom.js";

const showKeys = () => show(byId("keys"));
const KEYS = {
  n: compose,
  "/": () => byId("filters").elements.q?.focus(),
  "?": showKeys,
};

export const isTyping = ({ target }) => target.closest("input, textarea, select") || document.querySelector("dialog[open]");

addEventListener("keydown", (event) => {
  const held = event.ctrlKey || event.metaKey;
  if (held && event.key === "Enter") event.target.form?.requestSubmit();
  if (held || event.altKey || isTyping(event) || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
byId("show-keys").onclick = showKeys;
