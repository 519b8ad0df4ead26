import { h } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";
const PATHS = {
  todo: RING,
  doing: `${RING}M8 5v6a3 3 0 0 0 0-6zM9.4 6.5v3`,
  review: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM8 6.3a1.7 1.7 0 1 0 0 3.4 1.7 1.7 0 0 0 0-3.4z",
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  dead: `${RING}M6 6l4 4M10 6l-4 4`,
  missing: `${RING}M8 5v3.5M8 11v.01`,
  clock: `${RING}M8 5v3l2 1.5`,
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  high: "M4 8l4-4 4 4M4 12.5l4-4 4 4",
  low: "M4 6l4 4 4-4",
  blocked: "M5 2.5h6M5 13.5h6M5.5 2.5c0 4 5 7 5 11M10.5 2.5c0 4-5 7-5 11",
  retry: "M13 8a5 5 0 1 1-1.7-3.7M12 1.8v3H9",
  lock: "M4 7.5h8v6H4zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3.5 8.5l3 3 6-7",
  pause: "M6 4v8M10 4v8",
  question: `${RING}M6.3 6.5a1.7 1.7 0 1 1 2.5 1.5c-.5.3-.8.6-.8 1.1M8 11v.01`,
  message: "M2.5 4h11v8.5h-11zM2.5 4.5 8 9l5.5-4.5",
  theme: "M13.5 9.5a5.7 5.7 0 0 1-7-7 5.7 5.7 0 1 0 7 7z",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
