// The reply box of an open card. It always shows which message it answers, and never changes that
// under a person who is writing.

import { act, redraw } from "./acting.js";
import { onSubmit } from "./dialogs.js";
import { byId, h, patch } from "./dom.js";
import { icon } from "./icons.js";

const form = byId("reply");
let open = null;
/** The id of the message to answer, or "" to answer none. It is null until that is known. */
let answering = null;
let hasDeclined = false;
/** Who gets a text that answers no message. It follows the task's worker only while the box is empty. */
let writeTo = "";

const questions = () => open.posts.filter((post) => post.question);
const draftKey = (id = answering) => `reply ${open.id} ${id ?? ""}`;
const isWriting = () => Boolean(form.text.value) || document.activeElement === form.text;

export const isAnswering = (post) => post.id === answering;

/** Each message keeps its own draft. Only one that was meant for no message moves to the chosen one. */
export function choose(id) {
  if (!answering && id && form.text.value && !sessionStorage[draftKey(id)]) {
    sessionStorage[draftKey(id)] = form.text.value;
    delete sessionStorage[draftKey()];
  }
  answering = id;
  form.text.value = sessionStorage[draftKey()] ?? "";
  patch(form.querySelector(".problem"));
  redraw();
  form.text.focus();
}

/** `opened` is the id that the person clicked, if the card has only now been opened. */
export function showReply(data, opened) {
  open = data;
  const asked = questions();
  const likely = asked.length > 1 ? null : asked[0]?.id ?? "";
  if (opened) {
    hasDeclined = false;
    const hasDraft = (id) => sessionStorage[draftKey(id)];
    const meant = open.posts.find(({ id, open: isOpen }) => id === opened && (isOpen || hasDraft(id))) ?? open.posts.find(({ id }) => hasDraft(id));
    answering = meant?.id ?? (hasDraft("") && asked.length ? null : likely);
    form.text.value = sessionStorage[draftKey()] ?? "";
    patch(form.querySelector(".problem"));
  } else if (answering === null && !asked.length) {
    answering = "";
  } else if (answering === "" && asked.length && !isWriting() && !hasDeclined) {
    answering = likely;
  }
  if (opened || !form.text.value) writeTo = open.writeTo;
  const post = open.posts.find(isAnswering);
  form.text.placeholder = post ? `Answer ${post.by}` : answering === null ? "Write an answer" : writeTo ? `Write to ${writeTo}` : "Write a reply";
  patch(byId("answering"), heading(post, asked.length));
}

function heading(post, asked) {
  const answerNone = () => ((hasDeclined = true), choose(""));
  if (post) {
    return [
      h("p", { dir: "auto" }, "Answering ", h("b", null, post.by), `: ${post.gist}`),
      h("button.quiet.square", { type: "button", "aria-label": "Do not answer this message", onclick: answerNone }, icon("close")),
    ];
  }
  if (answering === "") return (asked > 0 || form.text.value) && h("p", null, "To ", h("b", null, writeTo), asked > 0 && ". This answers no question.");
  return [
    h("p", null, "Choose the question that you are answering, with its Answer button."),
    h("button.quiet", { type: "button", onclick: answerNone }, "Answer none"),
  ];
}

onSubmit(form, async () => {
  if (answering === null) throw new Error("Nothing was sent, since no question is chosen.");
  const [{ id }, key, text] = [open, draftKey(), form.text.value];
  await (answering ? act("reply", { id: answering, text }) : act("write", { id, to: writeTo, text }));
  delete sessionStorage[key];
  if (key !== draftKey() || form.text.value !== text) return;
  form.reset();
  if (answering) answering = null;
});

form.oninput = () => {
  sessionStorage[draftKey()] = form.text.value;
  showReply(open);
};
