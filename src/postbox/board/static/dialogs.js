// Confirmation dialogs, forms that the server may refuse, and toasts.

import { REACTION_MS, hold, rearranging } from "./clicks.js";
import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";

export const sentence = (text) => text.replace(/^(?!postbox)[a-z](?=[a-z]* )/, (first) => first.toUpperCase());

export const show = (dialog) => rearranging(() => dialog.showModal());

/**
 * A refusal is shown in the form, which keeps what was typed. If the server would let the person
 * overrule it, a button labelled `insist` calls `submit(true)`.
 */
export function onSubmit(form, submit, insist) {
  const problem = form.querySelector(".problem");
  const confirm = form.querySelector("footer [data-acts]");
  let warnedAt = -Infinity;
  async function attempt(force) {
    // A second press overrules a warning, so by key too it must not come before that was read.
    if (form.ariaBusy || performance.now() - warnedAt < REACTION_MS) return;
    form.ariaBusy = "true";
    // A quick answer should not make the form flicker.
    const slow = setTimeout(() => patch(problem, h("span.muted", null, "Waiting for the server…")), 300);
    try {
      await submit(force);
      patch(problem);
    } catch (error) {
      const mayInsist = error.forceable && insist;
      patch(problem, sentence(mayInsist ? error.cause : error.message),
        mayInsist && h("button", { type: "button", "data-acts": true, onclick: () => attempt(true) }, insist));
      if (error.revision && confirm) {
        warnedAt = performance.now();
        hold(confirm);
      }
    }
    clearTimeout(slow);
    form.ariaBusy = null;
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(false);
  };
}

/**
 * One question. It ends when `submit` has succeeded, or the person has gone back. What is typed
 * stays in this tab under the name `draft`.
 */
export function ask({ title, about, content, label, field, draft, button, danger, insist, submit }) {
  const input = label && h(field?.type ? "input" : "textarea", { rows: field?.type ? null : 3, autofocus: true, ...field });
  const form = h("form", null,
    h("h2", null, title),
    h("p.muted", { dir: "auto" }, about),
    content,
    input && h("label", null, label, input),
    h("div.problem", { role: "alert" }),
    h("footer", null,
      h("button", { type: "button", "data-close": true }, "Back"),
      button && h(danger ? "button.danger" : "button.primary", { "data-acts": true }, button)));
  const dialog = h("dialog.sheet", { "aria-label": title }, form);
  if (draft) {
    input.value = sessionStorage[draft] ?? "";
    input.oninput = () => (sessionStorage[draft] = input.value);
  }
  onSubmit(form, async (force) => {
    await submit(input?.value, force);
    delete sessionStorage[draft];
    dialog.close();
  }, insist);
  document.body.append(dialog);
  show(dialog);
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

/** The button that opened a dialog may be gone by the time that the dialog closes. */
function keepFocus() {
  if (document.activeElement.matches("body, dialog:not([open]) *")) document.querySelector("dialog[open] [autofocus]")?.focus();
}

addEventListener("close", () => (keepInReach(), keepFocus()), true);
addEventListener("popstate", () => document.querySelectorAll(".sheet[open]:not(:has([type=password]))").forEach((sheet) => sheet.close()));
addEventListener("click", ({ target }) => target.closest("[data-close]")?.closest("dialog").close());
addEventListener("mousedown", ({ target }) => target instanceof HTMLDialogElement && target.close());
