// Confirmation dialogs, forms that the server may refuse, and toasts.

import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";

const drafts = new Map();

export const sentence = (text) => text.replace(/^(?!postbox)[a-z](?=[a-z]* )/, (first) => first.toUpperCase());

/** A refusal is shown in the form, which keeps what was typed. */
export function onSubmit(form, submit, refused = (error) => patch(form.querySelector(".problem"), sentence(error.message))) {
  let busy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await submit(event.submitter);
    } catch (error) {
      refused(error);
    }
    busy = false;
  };
}

/** One question. It ends when `submit` has succeeded, or the person has gone back. */
export function ask({ title, about, label, field, button, danger, submit }) {
  const draft = `${title} ${about}`;
  const input = label && h(field?.type ? "input" : "textarea", { rows: field?.type ? null : 3, ...field });
  const form = h("form", null,
    h("h2", null, title),
    h("p.muted", null, about),
    input && h("label", null, label, input),
    h("div.problem", { role: "alert" }),
    h("footer", null,
      h("button", { type: "button", "data-close": true }, "Back"),
      h(danger ? "button.danger" : "button.primary", null, button)));
  const dialog = h("dialog.sheet", { "aria-label": title }, form);
  if (input) {
    input.value = drafts.get(draft) ?? "";
    input.oninput = () => drafts.set(draft, input.value);
  }
  onSubmit(form, async () => {
    await submit(input?.value);
    drafts.delete(draft);
    dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.remove())));
}

const toasts = byId("toasts");

export function toast(text, { bad = false } = {}) {
  const dismiss = h("button.quiet.square", { "aria-label": "Dismiss", onclick: () => note.remove() }, icon("close"));
  const note = h("div.toast", { role: bad && "alert", "data-bad": bad }, h("span", null, sentence(text)), dismiss);
  keepInReach();
  toasts.append(note);
  if (toasts.children.length > 3) toasts.firstChild.remove();
  setTimeout(() => note.remove(), bad ? 15_000 : 4000);
}

// Whatever lies outside an open dialog is dimmed, and hidden from screen readers.
function keepInReach() {
  const host = byId("detail").open ? byId("detail") : document.body;
  if (toasts.parentNode !== host) host.append(toasts);
}

addEventListener("close", keepInReach, true);
addEventListener("click", ({ target }) => target.closest("[data-close]")?.closest("dialog").close());
addEventListener("mousedown", ({ target }) => target instanceof HTMLDialogElement && target.close());
