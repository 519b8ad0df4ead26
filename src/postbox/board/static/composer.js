// The forms for a new task, and for the edit of one that waits. Closing them keeps what was typed.

import { act } from "./acting.js";
import { ask, onSubmit, show } from "./dialogs.js";
import { byId, h, patch } from "./dom.js";
import { localTime, zoneName } from "./times.js";

const dialog = byId("composer");
const form = dialog.querySelector("form");
const edits = new Map();

const typed = () => ({ ...Object.fromEntries(new FormData(form)), review: form.review.checked });

export function compose() {
  patch(form.querySelector(".problem"));
  show(dialog);
}

for (const [name, value] of Object.entries(JSON.parse(sessionStorage.composer ?? "{}"))) {
  form.elements[name][name === "review" ? "checked" : "value"] = value;
}
form.oninput = () => (sessionStorage.composer = JSON.stringify(typed()));
onSubmit(form, async (force) => {
  await act("send", { ...typed(), zone: zoneName(), force });
  delete sessionStorage.composer;
  form.reset();
  dialog.close();
}, "Send it as typed");
byId("new").onclick = compose;

/**
 * Only what the person changed is sent, so an edit that someone else made meanwhile stays. A draft
 * keeps the `save` that it began with, which knows the revision that it was written against.
 */
export function edit(task, save) {
  const draft = edits.get(task.id) ?? { values: {}, save };
  const stored = { ...task.fields, due: task.due ? localTime(task.due) : "" };
  const field = (name, label, input) => {
    input.name = name;
    input.value = draft.values[name] ?? stored[name];
    input.oninput = () => {
      draft.values[name] = input.value;
      edits.set(task.id, draft);
    };
    return h("label", null, label, input);
  };
  const text = (placeholder) => h("input", { autocomplete: "off", placeholder });
  ask({
    title: "Edit the task",
    about: `For ${task.to}. It can be changed until it is claimed.`,
    content: [
      stored.subject && field("subject", "Subject", text()),
      field("text", "Task", h("textarea", { rows: 8 })),
      h("div.fields", null,
        field("priority", "Priority", h("select", null, ["high", "normal", "low"].map((level) => h("option", null, level)))),
        field("after", "After", text("ids, or a group")),
        field("due", "Due", text("2h, or a date"))),
      edits.has(task.id) && h("p.muted", null, "This has your earlier edits, which were not saved. ",
        h("button", { type: "button", "data-close": true, onclick: () => edits.delete(task.id) }, "Discard them")),
    ],
    button: "Save",
    insist: "Save it as typed",
    async submit(_, force) {
      await draft.save({ ...draft.values, zone: zoneName(), force });
      edits.delete(task.id);
    },
  });
}
