// Comments on the lines of a task's commits. They stay in this tab until they go with a rejection.

const MAX_QUOTED = 120;

const stored = ({ id }) => JSON.parse(sessionStorage[`comments ${id}`] ?? "[]");
const store = ({ id }, comments) => (sessionStorage[`comments ${id}`] = JSON.stringify(comments));

/** Those on its present commit, in the order of the diff. `file` and `row` are positions in it. */
export const commentsOn = (task) =>
  stored(task).filter(({ commit }) => commit === task.commit).sort((a, b) => a.file - b.file || a.row - b.row);

/** Those that can no longer be sent, since someone else gave the verdict on their commit. */
export const unsentComments = (task) => stored(task).filter(({ commit }) => commit !== task.commit || task.lane !== "review");

export function saveComment(task, comment) {
  const others = stored(task).filter(({ commit, file, row }) => commit !== task.commit || file !== comment.file || row !== comment.row);
  store(task, comment.text.trim() ? [...others, { ...comment, commit: task.commit }] : others);
}

export const forgetComments = (task) => store(task, stored(task).filter(({ commit }) => commit !== task.commit));
export const forgetUnsentComments = (task) => store(task, task.lane === "review" ? commentsOn(task) : []);

/** The line is quoted, since its number may have changed by the time that the agent looks. */
export const feedback = (comments) =>
  comments.map(({ place, code, text }) =>
    [`${place}: ${text.trim()}`, code.trim() && `    ${code.trim().slice(0, MAX_QUOTED)}`].filter(Boolean).join("\n")).join("\n\n");
