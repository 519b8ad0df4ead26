// Comments on the lines of one commit. They stay in this tab until they go with a rejection.

const MAX_QUOTED = 120;

const key = ({ id, commit }) => `comments ${id} ${commit}`;
const stored = (task) => JSON.parse(sessionStorage[key(task)] ?? "[]");

/** In the order of the diff. `file` and `row` are positions in it. */
export const commentsOn = (task) => stored(task).sort((a, b) => a.file - b.file || a.row - b.row);

export function saveComment(task, comment) {
  const others = stored(task).filter(({ file, row }) => file !== comment.file || row !== comment.row);
  sessionStorage[key(task)] = JSON.stringify(comment.text.trim() ? [...others, comment] : others);
}

export const forgetComments = (task) => delete sessionStorage[key(task)];

/** The line is quoted, since its number may have changed by the time that the agent looks. */
export const feedback = (task) =>
  commentsOn(task).map(({ place, code, text }) =>
    [`${place}: ${text.trim()}`, code.trim() && `    ${code.trim().slice(0, MAX_QUOTED)}`].filter(Boolean).join("\n")).join("\n\n");
