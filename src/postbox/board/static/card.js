// A task's card, and the small parts that other places borrow from it.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { linkTo } from "./place.js";
import { leaseBar, now, time } from "./times.js";

export const LANES = { todo: "To do", doing: "Doing", review: "Review", done: "Done", dead: "Dead" };

export const shortId = (id) => id.slice(-8);
export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function avatar(name) {
  const letters = [...name.toLowerCase()];
  const hue = letters.reduce((sum, letter) => ((sum + letter.codePointAt(0)) * 27) % 359, 0);
  return h("span.avatar", { style: `--hue: ${hue}`, "data-letter": letters[0], "aria-hidden": "true" });
}

export const route = (task) =>
  h("span.route", null,
    h("span.sender", null, h("span.unseen", null, "from "), task.from), icon("arrow"),
    avatar(task.worker || task.to),
    h("span.assignee", null, h("span.unseen", null, " to "), task.worker || task.to));

export function card(task) {
  const ended = task.lane === "done" || task.lane === "dead";
  const marks = chips(task);
  return h("a.card", { href: linkTo({ card: task.id }), "data-id": task.id, "data-lane": task.lane, "data-asks": task.questions > 0 },
    h("span.subject", { dir: "auto" }, task.subject),
    task.latest && h("span.latest", { dir: "auto" }, task.latest),
    marks.length > 0 && h("span.chips", null, marks),
    task.leaseEnd && !task.workerDied && h("span.lease", null,
      leaseBar(task.leaseEnd, task.leaseLength ?? Math.max(task.leaseEnd - task.changed, 1)),
      time("left", task.leaseEnd)),
    h("span.byline", null, route(task), time("age", ended ? task.changed : task.created)));
}

export const taskLink = ({ id, lane, subject }) =>
  h("li", { key: id },
    h(lane === "missing" ? "span.blocker" : "a.blocker", { href: lane !== "missing" && linkTo({ card: id }), "data-lane": lane },
      icon(lane), h("span.text", null, subject), h("span.muted", null, LANES[lane] ?? id)));

const waiting = ({ text, stuck, after, until }) =>
  until ? time("starts", until) : h("span", { title: text }, after ? `${stuck ? "stuck behind" : "after"} “${after}”` : text);

export function chips(task) {
  const chip = (tone, name, text) => h("span.chip", { "data-tone": tone }, name && icon(name), h("span", null, text));
  const open = task.lane !== "done" && task.lane !== "dead";
  const attempts = task.lane === "dead"
    ? counted(task.attempts, "attempt")
    : `attempt ${task.attempts + 1} of ${task.mostAttempts}`;
  return [
    task.questions > 0 && chip("ask", "question", task.questions === 1 ? "question" : `${task.questions} questions`),
    task.workerDied && chip("bad", "missing", "its worker died"),
    task.landing && chip(task.landing.trouble ? "bad" : "good", null, task.landing.label),
    task.lines && chip(null, null, task.lines),
    task.deadReason && chip(!["cancelled", "superseded"].includes(task.deadReason) && "bad", null, task.deadReason),
    open && task.priority === "high" && chip("bad", "high", "high"),
    open && task.priority === "low" && chip(null, "low", "low"),
    task.sentBack && !task.landing && chip("warn", "retry", "sent back"),
    task.lane === "doing" && !task.claimed && chip(null, "clock", "not claimed yet"),
    task.obstacle && chip(task.obstacle.stuck ? "bad" : "warn", "blocked", waiting(task.obstacle)),
    task.attempts > 0 && chip(open && "warn", "retry", attempts),
    open && task.due && chip(task.due < now() && "bad", "clock", time("due", task.due)),
    open && task.group && chip(null, null, task.group),
  ].filter(Boolean);
}
