// What waits for what, in every plan and outside any.

import { look } from "../api.js";
import { h, patch } from "../dom.js";
import { filters, isFiltered } from "../filters.js";
import { picture } from "./picture.js";

export default {
  name: "graph",
  label: "Dependencies",
  filtered: true,
  load: () => look("graph", filters()),
  show(element, { nodes, cut }) {
    patch(element, h("div.page", null,
      cut && h("p.muted", null, `These are the ${nodes.length} most urgent. Search or filter to see others.`),
      nodes.length ? picture(nodes) : h("div.welcome", null,
        h("b", null, isFiltered() ? "No match" : "Nothing waits for anything"),
        h("p.muted", null, "A task that is sent to start after another shows here, with all that it waits for."))));
  },
};
