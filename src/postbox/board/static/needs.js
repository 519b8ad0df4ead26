// The "Needs you" list. Each entry opens its card, or else a sheet that says where to act.

import { act, complain, refreshSoon } from "./acting.js";
import { look } from "./api.js";
import { taskLink } from "./card.js";
import { ask, sentence } from "./dialogs.js";
import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { linkTo } from "./place.js";
import { time } from "./times.js";

const KINDS = {
  question: ["Question", "asking", "question"],
  dialog: ["At a dialog", "asking", "missing"],
  idle: ["Idle", "asking", "clock"],
  pause: ["Paused", "todo", "pause"],
  worker: ["Worker", "dead", "missing"],
  service: ["Trouble", "dead", "missing"],
  denied: ["Denied", "dead", "lock"],
  failed: ["Could not finish", "dead", "dead"],
  landing: ["Not landed", "dead", "blocked"],
  review: ["Review", "review", "review"],
  message: ["Message", "todo", "message"],
};
const MORE = 50;
// Above the lanes there is room for only a few, until the person asks for the rest.
const FEW = 3;

let shown = "";
let isSpread = false;

export const loadNeeds = () => look("needs", { shown });

export function showNeeds({ entries, count, more }) {
  const showMore = () => {
    shown = entries.length + MORE;
    refreshSoon();
  };
  const spread = () => {
    isSpread = !isSpread;
    showNeeds({ entries, count, more });
  };
  byId("needs").toggleAttribute("data-spread", isSpread);
  patch(byId("needs"),
    h("h2", null, "Needs you", h("span.count", null, count || "nothing"),
      count > FEW && h("button.quiet.spread", { "aria-expanded": String(isSpread), onclick: spread }, isSpread ? "Show fewer" : "Show all")),
    count > 0 && h("ul", null, entries.map(entry)),
    more ? h("button.quiet.more", { onclick: showMore }, `Show more of ${count - entries.length}`)
      : count > entries.length && h("p.hint.more", null, `${count - entries.length} more come up as you clear these.`));
}

function entry(need) {
  const { key, kind, who, asks, title, text, at, card } = need;
  const [label, lane, picture] = KINDS[kind];
  const isMessage = kind === "question" || kind === "message";
  const content = [
    h("span.byline", null, h("span.state", null, icon(picture), label), card && h("span.who", null, asks ? `${who} to ${asks}` : who), at && time("age", at)),
    h("span.subject", { dir: "auto" }, title),
    text && h("span.latest", { dir: "auto" }, card ? text : sentence(text)),
  ];
  return h("li.need", { key, "data-lane": lane },
    card ? h("a.opens", { href: linkTo({ card }) }, content) : h("button.opens", { onclick: () => sheet(need) }, content),
    isMessage && h("button.quiet.square", {
      "aria-label": asks ? `Leave the question from ${who} to ${asks}` : `Acknowledge the message from ${who}`,
      title: asks ? `Leave it to ${asks}` : "Acknowledge, without an answer",
      "data-acts": true,
      onclick: () => act("ack", { id: card }).catch(complain),
    }, icon("check")));
}

function sheet({ title, text, tasks, resume, died }) {
  const offer = resume !== undefined ? { button: "Resume", submit: () => act("resume", { targets: [resume] }) }
    : died && { button: "Dismiss", submit: () => act("dismiss-worker", died) };
  ask({
    title,
    about: sentence(text),
    content: tasks.length > 0 && h("ul.blockers", { "data-close": true, "aria-label": "Its tasks" }, tasks.map(taskLink)),
    ...offer,
  });
}
