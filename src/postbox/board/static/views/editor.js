// One of the agents' files, as plain text, so that comments and layout stay.

import { complain } from "../acting.js";
import { ask, sentence } from "../dialogs.js";
import { byId, h } from "../dom.js";
import { ROSTER } from "../drafts.js";
import { go } from "../place.js";

let saving = false;

export function editor(draft, path, redraw) {
  const { name, base, refusal } = draft;
  const isRoster = name === ROSTER;
  async function save(over) {
    if (saving) return;
    saving = true;
    await draft.save(over).catch((error) => (draft.refusal = error));
    saving = false;
    redraw();
    if (draft.refusal?.line) showLine(draft.refusal.line);
  }
  const discard = () => ask({
    title: "Discard your edits?",
    about: `${name} stays as it is on disk.`,
    button: "Discard",
    danger: true,
    submit: () => (draft.discard(), redraw()),
  });
  const remove = () => ask({
    title: `Remove ${name}?`,
    about: "The file is deleted, and that cannot be undone.",
    button: "Remove",
    danger: true,
    submit: () => draft.remove().then(() => go({ file: "" })),
  });
  const onsubmit = (event) => (event.preventDefault(), save());
  const onkeydown = (event) => {
    if ((event.ctrlKey || event.metaKey) && event.key === "s") onsubmit(event);
  };
  const oninput = ({ target }) => {
    const was = draft.isEdited;
    draft.text = target.value;
    if (was !== draft.isEdited) redraw();
  };
  const reveal = () => draft.reveal().then(redraw).then(() => byId("file-text")?.focus(), complain);
  if (base.withheld) {
    return h("div.editor", { key: name },
      h("header", null, h("div", null, h("h2", null, name), h("p.muted", null, path))),
      h("div.notice", { "data-lane": "review" }, withheld(base, reveal)));
  }
  const owner = name.includes("/") ? name.split("/")[0] : "Every agent";
  return h("form.editor", { key: name, onsubmit, onkeydown },
    h("header", null,
      h("div", null,
        h("h2", null, name),
        h("p.muted", null, isRoster ? path : `${owner} reads this with each task. {{coworkers}} lists the other agents.`)),
      h("span.status", { role: "status", "data-edited": draft.isEdited }, draft.isEdited ? "Not saved" : base.revision ? "Saved" : "No such file yet"),
      !isRoster && base.revision && h("button.quiet", { key: "remove", type: "button", onclick: remove }, "Remove"),
      draft.isEdited && h("button.quiet", { key: "discard", type: "button", onclick: discard }, "Discard"),
      h("button.primary", null, "Save")),
    refusal && h("p.notice", { key: "refusal", role: "alert", "data-lane": "dead" }, h("b", null, "Not saved. "), sentence(refusal.message)),
    draft.isOvertaken && overtaken(draft, () => save(draft.latest), reveal),
    h("textarea", { id: "file-text", "aria-label": `The text of ${name}`, spellcheck: String(!isRoster), autocapitalize: "off", oninput }),
    base.revealed && h("p.muted", null, "Nothing is hidden until the file is corrected and saved."),
    base.hidden > 0 && h("p.muted", null, "Each HIDDEN-… stands for what looks like a secret, and is saved as it was. ${VARIABLE} keeps a secret out of the file."));
}

/** Patching leaves a field's value alone. */
export function fillEditor({ text }) {
  const field = byId("file-text");
  if (!field || field.value === text) return;
  // Saving hides a secret that was just typed. Lines keep their numbers, so the caret keeps its line.
  const { scrollTop, selectionStart, value } = field;
  const line = value.slice(0, selectionStart).split("\n").length;
  field.value = text;
  if (field !== document.activeElement) return;
  const caret = text.split("\n", line).join("\n").length;
  field.setSelectionRange(caret, caret);
  field.scrollTop = scrollTop;
}

const withheld = (file, reveal) => [
  h("p.withheld", null, h("b", null, "Secrets cannot be hidden in this file, so it is not shown. "), sentence(file.withheld)),
  h("button", { key: "reveal", type: "button", onclick: reveal }, "Show it, with any secrets"),
];

const overtaken = ({ latest }, overwrite, reveal) =>
  h("div.notice", { "data-lane": "review" },
    h("p", null, latest.revision ? "This file changed on disk while you were editing it." : "This file was removed while you were editing it."),
    h("button", { type: "button", onclick: overwrite }, "Save mine anyway"),
    latest.withheld ? withheld(latest, reveal) : latest.revision && h("pre", { tabindex: 0, role: "group", "aria-label": "The text on disk" }, latest.text));

function showLine(number) {
  const field = byId("file-text");
  if (!field) return;
  const lines = field.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  // A field scrolls to its caret when it gets the focus.
  field.blur();
  field.setSelectionRange(start, start);
  field.focus();
  field.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
}
