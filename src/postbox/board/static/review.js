// The Changes part of an open card. It fetches a task's diff once for each commit.

import { redraw, refreshSoon } from "./acting.js";
import { look } from "./api.js";
import { commentsOn, feedback, forgetUnsentComments, unsentComments } from "./comments.js";
import { sentence } from "./dialogs.js";
import { drawFiles } from "./diff.js";
import { h } from "./dom.js";

/** What was fetched for the open card, and for which commit. */
let shown = {};
/** The commit that this card last showed, even if it has had none for a while since. */
let lastCommit = "";

function load(task, more) {
  const loading = (shown = { commit: task.commit, ...more });
  // `of` makes the server refuse if the task has another commit by now.
  look("diff", { id: task.id, of: task.commit }).then(
    (diff) => (loading.diff = diff),
    (error) => (loading.error = error),
  ).then(redraw);
}

export const hasChanges = (task) => Boolean(task.commit || task.isInProgress);

/** Whether the person has been shown this commit, or told for good why it cannot be shown. */
export const isReadyForVerdict = (task) =>
  !task.commit || (shown.commit === task.commit && Boolean(shown.diff || shown.error?.reason === "git"));

export function changes(task) {
  if (shown.commit !== task.commit) {
    const isReplaced = Boolean(lastCommit) && lastCommit !== task.commit && task.lane === "review";
    lastCommit = task.commit || lastCommit;
    if (task.commit) load(task, { isReplaced });
    else shown = { commit: "", isIdle: true };
  }
  if (!hasChanges(task)) return null;
  const { diff, error, isIdle, isReplaced } = shown;
  const again = () => (load(task), refreshSoon());
  const comments = task.lane === "review" ? commentsOn(task).length : 0;
  return h("section", { key: "changes", "aria-label": "Changes" },
    h("h3", null, task.commit ? "Changes" : "Work so far", task.commit && h("code", null, task.commit.slice(0, 7))),
    isReplaced && h("p.notice", { role: "status", "data-lane": "review" }, "This change has replaced the one that you were reading."),
    error && h("p.notice", { "data-lane": "dead" }, "The diff cannot be shown. ", sentence(error.message)),
    (error || !task.commit) && h("button", { onclick: again }, error ? "Try again" : isIdle ? "Show its files as they are now" : "Look again"),
    !isIdle && !diff && !error && h("p.muted", null, "Reading the diff…"),
    diff && [
      diff.notes.map((note) => h("p.notice", { "data-lane": "review" }, `${sentence(note)}.`)),
      h("p.muted.summary", null, summary(diff), task.lane === "review" && diff.files.length > 0 && task.commit &&
        h("span", { role: "status" }, comments ? `${comments} ${comments === 1 ? "comment goes" : "comments go"} with Reject.` : "Click a line's number to comment on it.")),
      h("div.diff", { key: diff.of, own: true, "data-reviewing": task.lane === "review" && Boolean(task.commit) }),
    ]);
}

function summary({ files, more }) {
  if (!files.length) return "No file has changed.";
  const sum = (name) => files.reduce((total, file) => total + file[name], 0).toLocaleString();
  return h("span", null, `${files.length.toLocaleString()} ${files.length === 1 ? "file" : "files"} `,
    h("span.added", null, `+${sum("added")}`), " ", h("span.removed", null, `−${sum("removed")}`),
    more > 0 && `, and ${more.toLocaleString()} more that are not listed`);
}

/** After each redraw. A diff is too large to build again each time. */
export function fillChanges(task) {
  const element = document.querySelector(".diff");
  if (element && !element.firstChild && shown.diff) drawFiles(element, task, shown.diff);
}

export function unsent(task) {
  const comments = unsentComments(task);
  const discard = () => (forgetUnsentComments(task), refreshSoon());
  return comments.length > 0 && h("section", { key: "unsent" },
    h("h3", null, "Your comments that were not sent"),
    h("pre.feedback", { tabindex: 0, role: "group", "aria-label": "Comments that were not sent" }, feedback(comments)),
    h("button.quiet", { "data-acts": true, onclick: discard }, "Discard them"));
}

export function forgetChanges() {
  [shown, lastCommit] = [{}, ""];
}
