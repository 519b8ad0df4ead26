// The roster's agents and workers, and what the agents know.

import { act } from "../acting.js";
import { look } from "../api.js";
import { avatar } from "../card.js";
import { ask, sentence, toast } from "../dialogs.js";
import { h, patch } from "../dom.js";
import { ROSTER, draftOf, unsaved } from "../drafts.js";
import { go, linkTo, place } from "../place.js";
import { editor, fillEditor } from "./editor.js";

const EXAMPLE = `# Keys stay in the environment: this model reads ANTHROPIC_API_KEY.
[defaults]
model = "anthropic:claude-sonnet-4-6"

[agents.helper]
description = "Answers questions and drafts texts."
instructions = """
Be brief, and say when you are not sure.
"""
`;
const MAX_SHOWN = 200;

const isHere = () => place().view === "agents";

export default { name: "agents", label: "Agents", load, show };

async function load() {
  const data = await look("agents");
  if (!data.editable || !place().file) return data;
  const draft = draftOf(place().file);
  return draft.fetch().then(() => ({ ...data, draft }), (error) => {
    if (["offline", "token"].includes(error.reason)) throw error;
    draft.refusal = draft.isEdited ? error : null;
    return draft.isEdited ? { ...data, draft } : { ...data, unreadable: error.message };
  });
}

function show(element, data) {
  const { draft, unreadable } = data;
  if (!data.exists && !draft) return patch(element, welcome(data));
  patch(element, h("div.workshop", { "data-editing": Boolean(draft) },
    shelf(data),
    draft ? editor(draft, data.path, () => isHere() && place().file === draft.name && show(element, data))
      : h("div.team", null, unreadable && notice("dead", sentence(unreadable)), team(data))));
  if (draft) fillEditor(draft);
}

function shelf({ agents, knowledge, editable, problem }) {
  const names = [...new Set([...knowledge, ...unsaved()])].filter((name) => name !== ROSTER);
  const owned = Map.groupBy(names, (name) => (name.includes("/") ? name.split("/")[0].toLowerCase() : ""));
  const known = new Set(agents.map(({ name }) => name));
  const owners = new Set(["", ...[...known].slice(0, MAX_SHOWN), ...owned.keys()]);
  const entry = (name) =>
    h("li", { key: name }, h(editable ? "a" : "span", editable ? { href: linkTo({ file: name }), "aria-current": name === place().file && "true" } : null,
      h("span", null, name.split("/").at(-1)), unsaved().includes(name) && h("small", null, " not saved")));
  return h("nav.shelf", { "aria-label": "Files", tabindex: !editable && 0 },
    editable && h("a", { href: linkTo({ file: "" }), "aria-current": !place().file && "true" }, "All agents"),
    h("ul", null, entry(ROSTER)),
    [...owners].filter((owner) => editable || owned.has(owner)).map((owner) => h("div", { key: owner },
      h("h2", null, h("span", null, owner || "Shared knowledge", owner && !problem && !known.has(owner) && " (not in the roster)"),
        editable && h("button.quiet.square", { "aria-label": `New file for ${owner || "all agents"}`, title: "New file", onclick: () => create(owner) }, "+")),
      h("ul", null, (owned.get(owner) ?? []).map(entry)))));
}

const team = ({ agents, workers, lacks, problem, editable, path }) => [
  problem && notice("dead", h("b", null, "The roster cannot be used. "), sentence(problem)),
  h("ul.members", null, [...agents.map(member), ...workers.map(worker)].slice(0, MAX_SHOWN)),
  agents.length + workers.length > MAX_SHOWN && h("p.muted", null, `And ${(agents.length + workers.length - MAX_SHOWN).toLocaleString()} more, which are in the roster.`),
  lacks.length > 0 && h("div.notice", { "data-lane": "review" },
    h("b", null, "Missing, as seen from the board's own shell"),
    h("ul", null, lacks.map((lack) => h("li", null, sentence(lack))))),
  h("p.muted", null, h("code", null, "postbox agent run"), " starts them, and follows changes to ", h("code", null, path), " and their knowledge."),
  !editable && howToEdit(),
];

const member = ({ name, description, models, tools }) =>
  h("li", { key: name },
    h("h2", null, avatar(name), name),
    description && h("p", { dir: "auto" }, description),
    h("p.muted", null, models.join(", else ")),
    tools.length > 0 && h("p.tools", null, tools.map((tool) => [h("code", null, tool), " "])));

const worker = ({ name, folder, runs }) =>
  h("li", { key: name },
    h("h2", null, avatar(name), name),
    h("p", null, "Runs ", h("code", null, runs), " for each task."),
    h("p.muted", null, folder));

const notice = (lane, ...text) => h("p.notice", { "data-lane": lane }, text);

const howToEdit = () =>
  h("p.muted", null, "To edit here, start the board with ", h("code", null, "--edit-agents"), ". It is off because a roster can run commands on this machine.");

const welcome = ({ path, editable }) =>
  h("div.welcome", { key: "agents" },
    h("b", null, "No roster yet"),
    h("p.muted", null, "A roster names agents that a model drives, and workers that run a client or a command. They take tasks from this mailbox while ", h("code", null, "postbox agent run"), " runs."),
    h("p.muted", null, "It belongs at ", h("code", null, path)),
    h("p.muted", null, h("code", null, "--roster FILE"), " shows one that is elsewhere."),
    editable ? h("button", { onclick: begin }, "Start from an example") : howToEdit());

function begin() {
  draftOf(ROSTER).text ||= EXAMPLE;
  go({ file: ROSTER });
}

const create = (owner) => ask({
  title: `New file for ${owner || "all agents"}`,
  about: `Markdown that ${owner || "every agent"} reads with each task.`,
  label: "Name",
  field: { type: "text", required: true, placeholder: "house-style.md", pattern: "[^.\\/][^\\/]*", title: "No slash, and no dot at the start", autocapitalize: "off" },
  button: "Create",
  async submit(typed) {
    const name = `${owner && `${owner}/`}${typed.trim()}${/\.md$/i.test(typed.trim()) ? "" : ".md"}`;
    await act("save-file", { name, text: "", revision: "" });
    go({ file: name });
  },
});

let wasHere = isHere();
addEventListener("hashchange", () => {
  if (wasHere && !isHere() && unsaved().length) toast(`Not saved: ${unsaved().join(", ")}. Your edits wait under Agents until this tab closes.`, { bad: true });
  wasHere = isHere();
});
