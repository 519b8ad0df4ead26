// The search box and the filters. They are kept in the URL, so a reload or a bookmark keeps them.

import { look } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { go, place } from "./place.js";

const MENUS = { to: "Assignee", from: "Sender", group: "Group", priority: "Priority" };
const NAMES = ["q", ...Object.keys(MENUS)];
const form = byId("filters");
let choices = { priority: ["high", "normal", "low"] };

export const filters = () => Object.fromEntries(Object.entries(place()).filter(([name]) => NAMES.includes(name)));
export const isFiltered = () => Object.keys(filters()).length > 0;

// The first search has to read every task, so start that before the first keystroke.
const readAhead = () => look("texts").catch(() => {});

export function showFilters(known) {
  choices = { ...choices, ...known };
  const chosen = filters();
  const menus = Object.entries(MENUS).map(([name, label]) => {
    const options = [...new Set([...(choices[name] ?? []), chosen[name]])].filter(Boolean);
    return options.length > 0 && h("select", { key: name, name, "aria-label": label, "data-set": name in chosen },
      h("option", { value: "" }, name in chosen ? `Any ${label.toLowerCase()}` : label),
      options.map((option) => h("option", { key: option, value: option }, option)));
  });
  const clear = () => go(Object.fromEntries(NAMES.map((name) => [name, ""])));
  patch(form,
    h("label.search", null, icon("search"),
      h("input", { type: "search", name: "q", placeholder: "Search", "aria-label": "Search", maxlength: 500, autocomplete: "off", onfocus: readAhead })),
    menus,
    isFiltered() && h("button.quiet", { type: "button", onclick: clear }, "Clear"));
  for (const name of NAMES) {
    const field = form.elements[name];
    if (field && field.value !== (chosen[name] ?? "")) field.value = chosen[name] ?? "";
  }
}

form.oninput = ({ target }) => go({ [target.name]: target.value });
form.onsubmit = (event) => event.preventDefault();
