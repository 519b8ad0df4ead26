// The sidebar of every view: messages for the boss, who is here, locks and services.

import { act, complain } from "./acting.js";
import { avatar } from "./card.js";
import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { linkTo, place } from "./place.js";
import { now, time } from "./times.js";

// A shell or a script opens no session, but is here all the same.
const RECENT_MS = 120_000;

const isOnline = (agent) => agent.sessions > 0 || now() - agent.seen < RECENT_MS;

export function showSidebar(data) {
  const needed = data.mailCount + data.reviewCount;
  document.title = `${needed ? `(${needed}) ` : ""}${data.name} · postbox`;
  patch(byId("mailbox"), h("span", { title: data.directory }, data.name));
  patch(byId("names"), data.agents.map(({ name }) => h("option", { value: name })));

  const agents = data.agents.toSorted((a, b) => isOnline(b) - isOnline(a) || a.name.localeCompare(b.name));
  patch(byId("sidebar"),
    section("For you", data.mailCount, data.mail.map(letter)),
    section("Unreadable files", data.quarantined.length, data.quarantined.map((text) => h("li.alarm", null, text))),
    section("Agents", `${agents.filter(isOnline).length} online`, agents.map(agent), "Nobody yet. Add folders with postbox wire."),
    section("Locks", data.locks.length || "", data.locks.map(lock), "None held."),
    section("Services", "", data.services.map(service)));
}

const section = (title, count, items, whenEmpty) =>
  (items.length > 0 || whenEmpty) && h("section", { key: title },
    h("h2", null, title, h("span.count", null, count)),
    items.length ? h("ul", null, items) : h("p.muted", null, whenEmpty));

const letter = (message) =>
  h("li.letter", { key: message.id },
    h("a", { href: linkTo({ card: message.id }) },
      h("span.byline", null, avatar(message.from), h("b", null, message.from), time("ago", message.at)),
      h("span.text", { dir: "auto" }, message.text)),
    h("button.quiet.square", {
      "aria-label": `Acknowledge the message from ${message.from}`,
      title: "Acknowledge",
      onclick: () => act("ack", { id: message.id }).catch(complain),
    }, icon("check")));

function agent(one) {
  const chosen = place().to === one.key;
  const [first, ...others] = one.tasks;
  const doing = first ? first + (others.length ? ` and ${others.length} more` : "") : one.description;
  const seen = one.seen ? ["seen ", time("ago", one.seen)] : one.site ? "on another site" : "not seen yet";
  return h("li", { key: one.key },
    h("a.agent", { href: linkTo({ to: chosen ? "" : one.key, ...(place().view === "agents" && { view: "" }) }), "data-online": isOnline(one), "aria-current": chosen && "true" },
      avatar(one.name),
      h("b", null, one.name, h("span.unseen", null, isOnline(one) ? " online" : " offline")),
      h("span.aside", null, isOnline(one) && one.harness, one.sessions > 1 && ` ×${one.sessions}`),
      h("span.text", { title: doing }, doing ?? seen)));
}

const lock = ({ name, paths, holder, end }) =>
  h("li.row", { key: name }, icon("lock"),
    h("b", { title: paths.join("\n") }, paths.length ? paths.map(ending).join(", ") : name),
    h("span.text", null, `${holder} · `, time("left", end)));

const ending = (path) => path.split("/").slice(-3).join("/");

const service = ({ name, ok, text }) =>
  h("li.row", { key: name, "data-lane": ok ? "done" : "dead" }, icon(ok ? "done" : "missing"),
    h("b", null, name), h("span.text.whole", null, text));
