// Plans, and any other group of tasks: how far each is, and one of them in full.

import { act, complain } from "../acting.js";
import { look } from "../api.js";
import { counted } from "../card.js";
import { ask } from "../dialogs.js";
import { h, patch } from "../dom.js";
import { linkTo, place } from "../place.js";
import { picture } from "./picture.js";

// The parts of a progress bar, in order, each with the lane whose colour it has.
const PARTS = { landed: "done", done: "done", review: "review", landing: "doing", claimed: "doing", unlanded: "dead", failed: "dead", ready: "todo", blocked: "todo" };

const listed = (names) => new Intl.ListFormat("en-GB").format(names);

export default {
  name: "plans",
  label: "Plans",
  load: () => look("plans", { plan: place().plan ?? "" }),
  show(element, { plans, unlisted, plan }) {
    if (!plans.length) return patch(element, welcome());
    patch(element, h("div.plans", null,
      h("nav.shelf", { "aria-label": "Plans" },
        plans.map((one) => h("a", { key: one.key, href: linkTo({ plan: one.key }), "aria-current": one.key === plan?.key && "true" },
          h("span", null, one.name), h("span.count", null, `${finished(one)}/${one.total}`), bar(one))),
        unlisted > 0 && h("p.hint", null, `And ${unlisted} older ones. A card links to its plan.`)),
      plan ? whole(plan) : h("p.muted", null, "No task is in that group any more.")));
  },
};

const finished = ({ counts }) => (counts.landed ?? 0) + (counts.done ?? 0);

const bar = ({ counts }) =>
  h("span.progress", { "aria-hidden": "true" }, Object.entries(PARTS).map(([standing, lane]) =>
    counts[standing] && h("span", { "data-lane": lane, style: `flex: ${counts[standing]}` })));

function whole(plan) {
  const { key, name, total, words, stuck, runs, time, cost, nodes, cut, addresses } = plan;
  const [paused, running] = [true, false].map((wanted) => addresses.filter((address) => address.paused === wanted));
  const figure = (value, label) => h("p.figure", null, h("b", null, value), h("span", null, label));
  return h("section.page.plan", { key, "aria-label": name },
    h("header", null,
      h("div", null, h("h2", { dir: "auto" }, name), h("p.muted", null, `${words}.`, stuck > 0 && ` ${stuck} cannot start without you.`)),
      figure(`${finished(plan)}/${total}`, "done"),
      runs > 0 && figure(time, `in ${counted(runs, "run")}`),
      cost && figure(cost, "spent")),
    bar(plan),
    h("div.actions", null,
      running.length > 0 && h("button", { key: "pause", onclick: () => pause(plan, running) }, "Pause"),
      paused.length > 0 && h("button.primary", { key: "resume", "data-acts": true, onclick: () => resume(plan, paused) }, "Resume"),
      paused.length > 0 && h("p.muted", null, `Paused: ${listed(paused.map((address) => address.name))}.`)),
    cut && h("p.muted", null, `The picture has the ${nodes.length} most urgent tasks.`),
    picture(nodes));
}

function pause({ others, elsewhere }, addresses) {
  const now = h("input", { type: "checkbox" });
  ask({
    title: `Pause ${listed(addresses.map(({ name }) => name))}?`,
    about: [
      "A pause holds every task of an address",
      others ? `, so it also holds ${others} outside this plan.` : ", in this plan or not.",
      elsewhere.length ? ` It cannot hold ${listed(elsewhere)}, which this mailbox does not run.` : "",
    ].join(""),
    content: h("label.check", null, now, "Also stop the runs that are under way, and give their tasks back"),
    button: "Pause",
    submit: () => act("pause", { targets: addresses.map(({ target }) => target), now: now.checked }),
  });
}

function resume({ allPaused }, addresses) {
  if (!allPaused) return act("resume", { targets: addresses.map(({ target }) => target) }).catch(complain);
  return ask({
    title: "Resume every address?",
    about: "All of them are paused, so this plan cannot resume alone.",
    button: "Resume all",
    submit: () => act("resume", { targets: [""] }),
  });
}

const welcome = () =>
  h("div.welcome", { key: "plans" },
    h("b", null, "No plans yet"),
    h("p.muted", null, h("code", null, "postbox plan FILE"), " sends a Markdown list as tasks. Any tasks that share a group show here too."));
