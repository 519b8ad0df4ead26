// The tabs, in order. A view has a `name` for the URL and a `label`. `load()` fetches its data, and
// `show(element, data)` patches the element; both run after every change. `filtered` shows the
// search and the filters above it.

import agents from "./agents.js";
import charts from "./charts.js";
import graph from "./graph.js";
import lanes from "./lanes.js";
import plans from "./plans.js";

export const VIEWS = [lanes, plans, graph, charts, agents];
