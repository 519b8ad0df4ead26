// What can be done to a task. Each move names the revision that the person saw.

import { act, complain } from "./acting.js";
import { LANES } from "./card.js";
import { commentsOn, feedback, forgetComments } from "./comments.js";
import { edit } from "./composer.js";
import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { follow, linkTo } from "./place.js";

const seen = ({ id, revision, commit }) => ({ id, revision, commit });

/** For a dialog. If the task has changed it says how, and a second press overrules that. */
function action(name, task) {
  const given = seen(task);
  return (values) => act(name, { ...given, ...values }).catch((error) => {
    if (error.revision) {
      given.revision = error.revision;
      error.message = `${error.cause}. Press the button again if you still want this.`;
    }
    throw error;
  });
}

const retry = (task) => act("retry", seen(task)).catch(complain);

function accept(task) {
  const unsent = commentsOn(task).length;
  if (task.wouldNotLand) {
    return ask({
      title: "Finish it without landing its code?",
      about: "It was moved here by hand, so no worker has checked its work. Done is final. To have it landed, reject it instead.",
      button: "Accept without landing",
      danger: true,
      submit: () => act("accept", seen(task)),
    });
  }
  if (!unsent) return act("accept", seen(task)).catch(complain);
  return ask({
    title: "Accept it, and drop your comments?",
    about: `Comments go only with a rejection, and you have written ${unsent}.`,
    button: "Accept anyway",
    submit: () => act("accept", seen(task)).then(() => forgetComments(task)),
  });
}

/** A refusal that `force` would overrule becomes a question. */
function move(send, changes) {
  return send(changes).catch((error) => {
    if (!error.forceable) throw error;
    ask({
      title: changes.to ? "Reassign it anyway?" : `Move it to ${LANES[changes.lane]} anyway?`,
      about: error.cause,
      button: changes.to ? "Reassign anyway" : "Move anyway",
      submit: () => send({ ...changes, force: true }),
    });
  });
}

function reject(task) {
  const onLines = feedback(commentsOn(task));
  return ask({
    title: `Send it back to ${task.worker || task.to}`,
    about: task.subject,
    content: onLines && h("pre.feedback", { tabindex: 0, role: "group", "aria-label": "Your comments on lines" }, onLines),
    label: onLines ? "Anything else? (optional)" : "What should change?",
    field: { required: !onLines },
    button: "Reject",
    draft: `reject ${task.id}`,
    submit: (text) => act("reject", { ...seen(task), text: `${text}\n\n${onLines}`.trim() }).then(() => forgetComments(task)),
  });
}

function cancel(task, wording) {
  const send = action("cancel", task);
  return ask({
    title: "Cancel this task?",
    about: task.subject,
    label: "Reason (optional)",
    draft: `cancel ${task.id}`,
    button: "Cancel it",
    danger: true,
    submit: (text) => send({ text }),
    ...wording,
  });
}

export const stop = (task) => cancel(task, {
  title: "Stop the run?",
  about: "Its task is cancelled, so that no worker starts it again. Its files stay, and Retry queues it again.",
  button: "Stop it",
});

function reassign(task) {
  const send = action("move", task);
  return ask({
    title: "Reassign",
    about: task.subject,
    label: "To",
    field: { type: "text", list: "names", autocomplete: "off", required: true },
    button: "Reassign",
    submit: (to) => move(send, { to }),
  });
}

export function moveTo(task, lane) {
  if (task.lane === "done") return toast("That task is done, and done is final. For more work, send a new task.", { bad: true });
  if (lane === "dead") return cancel(task);
  // The work of a task that was replaced would be done twice, and code is judged beside its diff.
  if (task.successor || (task.hasDiff && task.commit === undefined)) return follow(linkTo({ card: task.id }));
  if (task.lane === "dead" && lane === "todo") return retry(task);
  if (task.lane === "review" && lane === "done") return accept(task);
  if (task.lane === "review" && lane === "doing") return reject(task);
  return move((changes) => act("move", { ...seen(task), ...changes }), { lane }).catch(complain);
}

/** The buttons of an open card. One that is a `verdict` waits until the diff is shown. */
export function offers(task) {
  const to = (label, lane, more) => ({ label, run: () => moveTo(task, lane), ...more });
  const cancelling = to("Cancel task", "dead", { kind: "danger" });
  const others = [
    task.fields && { label: "Edit", run: () => edit(task, action("edit", task)) },
    { label: "Reassign", run: () => reassign(task) },
    cancelling,
  ];
  // Any other move would undo the acceptance of code that is about to land.
  if (task.landing && task.lane !== "done") return [cancelling];
  return {
    todo: [to("Move to Doing", "doing"), ...others],
    doing: [to("Move to Review", "review"), to("Back to To do", "todo"), ...others],
    review: [to("Accept", "done", { kind: "primary", verdict: true }), to("Reject", "doing", { verdict: true }), cancelling],
    done: [],
    dead: [!task.successor && to("Retry", "todo", { kind: "primary" }), task.needsPerson && cancelling],
  }[task.lane].filter(Boolean);
}
