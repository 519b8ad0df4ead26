// Ages and countdowns, which move by themselves between the server's answers.

import { h } from "./dom.js";

export const DAY = 86_400_000;
const UNITS = [["d", DAY], ["h", 3_600_000], ["m", 60_000], ["s", 1000]];
let skew = 0;

export const setClock = (serverMs) => (skew = serverMs - Date.now());
export const now = () => Date.now() + skew;
export const zone = () => (DAY - new Date().getTimezoneOffset() * 60_000) % DAY;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const zoneName = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** As a person here would type it, such as 2030-01-31 09:00. */
export const localTime = (at) => new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");

export function span(ms, parts = 1) {
  const first = UNITS.findIndex(([, size]) => ms >= size);
  if (first < 0) return "0s";
  const [name, size] = UNITS[first];
  const rest = parts > 1 && ms % size >= UNITS[first + 1]?.[1] ? ` ${span(ms % size)}` : "";
  return `${Math.floor(ms / size)}${name}${rest}`;
}

const WORDINGS = {
  age: (at) => (now() - at < 60_000 ? "now" : span(now() - at)),
  ago: (at) => (now() - at < 60_000 ? "just now" : `${span(now() - at)} ago`),
  due: (at) => (at > now() ? `due in ${span(at - now())}` : `${span(now() - at)} overdue`),
  for: (at) => span(now() - at, 2),
  starts: (at) => `starts in ${span(at - now())}`,
  left: (at) => (at > now() ? `${span(at - now(), at - now() < 600_000 || at - now() > 3_600_000 ? 2 : 1)} left` : "lapsed"),
};

export const time = (wording, at) =>
  h("time", { "data-wording": wording, "data-at": at }, WORDINGS[wording](at));

// Format the tooltip only on hover, since a browser is slow to load its locale data.
addEventListener("mouseover", ({ target }) => {
  if (!target.matches?.("time[data-at]")) return;
  target.title = new Date(Number(target.dataset.at)).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
});

export function leaseBar(end, length) {
  const bar = h("span.lease-bar", { "data-end": end, "data-length": length });
  drain(bar);
  return bar;
}

function drain(bar) {
  const left = Math.min(Math.max((bar.dataset.end - now()) / bar.dataset.length, 0), 1);
  bar.style.setProperty("--left", left.toFixed(2));
  bar.toggleAttribute("data-low", left < 0.2);
}

setInterval(() => {
  if (document.hidden) return;
  for (const node of document.querySelectorAll("time[data-wording]")) {
    const text = WORDINGS[node.dataset.wording](Number(node.dataset.at));
    if (node.textContent !== text) node.textContent = text;
  }
  document.querySelectorAll(".lease-bar").forEach(drain);
}, 1000);
