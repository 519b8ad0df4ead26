// The sidebar of every view: who is here, locks and services.

import { avatar } from "./card.js";
import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { linkTo, place } from "./place.js";
import { now, time } from "./times.js";

// A shell or a script opens no session, but is here all the same.
const RECENT_MS = 120_000;

const isOnline = (agent) => agent.sessions > 0 || (!agent.died && now() - agent.seen < RECENT_MS);

export function showSidebar(data) {
  patch(byId("mailbox"), h("span", { title: data.directory }, data.name));
  patch(byId("names"), data.agents.map(({ name }) => h("option", { value: name })));

  const agents = data.agents.toSorted((a, b) => isOnline(b) - isOnline(a) || a.name.localeCompare(b.name));
  const unlisted = data.quarantinedCount - data.quarantined.length;
  patch(byId("sidebar"),
    section("Unreadable files", data.quarantinedCount, [...data.quarantined, ...(unlisted ? [`And ${unlisted} more.`] : [])].map((text) => h("li.alarm", null, text))),
    section("Agents", `${agents.filter(isOnline).length} online`, agents.map(agent), "Nobody yet. Add folders with postbox wire."),
    section("Locks", data.locks.length || "", data.locks.map(lock), "None held."),
    section("Services", "", data.services.map(service)));
}

const section = (title, count, items, whenEmpty) =>
  (items.length > 0 || whenEmpty) && h("section", { key: title },
    h("h2", null, title, h("span.count", null, count)),
    items.length ? h("ul", null, items) : h("p.muted", null, whenEmpty));

function agent(one) {
  const chosen = place().to === one.key;
  const [first, ...others] = one.tasks;
  const doing = first ? first + (others.length ? ` and ${others.length} more` : "") : one.description;
  const seen = one.seen ? ["seen ", time("ago", one.seen)] : one.site ? "on another site" : "not seen yet";
  const state = one.died ? "its worker died" : one.paused ? "paused" : one.state ?? (isOnline(one) && one.harness);
  const view = ["agents", "plans"].includes(place().view) && { view: "" };
  return h("li", { key: one.key },
    h("a.agent", { href: linkTo({ to: chosen ? "" : one.key, ...view }), "data-online": isOnline(one), "data-died": one.died, "aria-current": chosen && "true" },
      avatar(one.name),
      h("b", null, one.name, h("span.unseen", null, isOnline(one) ? " online" : " offline")),
      h("span.aside", { title: one.harness }, state, one.sessions > 1 && ` ×${one.sessions}`),
      h("span.text", { title: doing }, doing ?? seen)));
}

const lock = ({ key, name, paths, holder, end }) =>
  h("li.row", { key }, icon("lock"),
    h("div.whole", null, name && h("b.whole", null, name), paths.map((path) => h("code", null, path))),
    h("span.text", null, `${holder} · `, end ? time("left", end) : "until it is released"));

const service = ({ name, text }) =>
  h("li.row", { key: name, "data-lane": "done" }, icon("done"), h("b", null, name), h("span.text.whole", null, text));
