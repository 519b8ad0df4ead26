// The files of a diff, their lines, and the boxes for comments on them.

import { complain, redraw } from "./acting.js";
import { look } from "./api.js";
import { commentsOn, saveComment } from "./comments.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

// The browser lays out only the blocks of lines that are near the screen.
const BLOCK = 100;
const STEPS = { ArrowUp: -1, ArrowDown: 1 };
const SIGNS = { "+": "added", "-": "removed", " ": "kept", "@": "gap", "\\": "remark" };

export function drawFiles(element, task, { files, of, lacksColours }) {
  const sections = files.map((file, index) => section({ task, of, index }, file));
  const contents = files.length > 3 && h("details.contents", null, h("summary", null, "Go to a file"),
    h("ul", null, files.map((file, index) =>
      h("li", null, h("button.quiet", { onclick: () => sections[index].firstChild.focus() || sections[index].scrollIntoView() }, name(file), counts(file))))));
  element.append(...[contents, ...sections].filter(Boolean));
  // Without the rest of its colours, the diff is still whole.
  if (lacksColours) look("diff", { id: task.id, of, colours: "all" }).then((all) => recolour(sections, all.files), () => {});
}

function recolour(sections, files) {
  files.forEach(({ rows = [] }, index) => {
    const codes = sections[index].querySelectorAll(".code");
    rows.forEach((row, at) => codes[at].replaceChildren(...row[3].map(piece)));
  });
}

const name = ({ path, oldPath }) => h("code", null, oldPath === path ? path : `${oldPath} → ${path}`);
const counts = ({ added, removed }) =>
  h("span.counts", null, added > 0 && h("span.added", null, `+${added}`), removed > 0 && h("span.removed", null, `−${removed}`));

function section(at, file) {
  const body = file.rows ? lines(at, file) : unshown(at, file, (whole) => element.replaceWith(section(at, whole)));
  const toggle = () => heading.setAttribute("aria-expanded", String(!(body.hidden = !body.hidden)));
  const heading = h("button.file-name", { "aria-expanded": "true", onclick: toggle },
    icon("low"), name(file), [...file.marks, ...(file.encodingMarks ?? [])].map((mark) => h("span.chip", null, mark)), counts(file));
  const element = h("div.file", { role: "group", "aria-label": file.path }, heading, body);
  return element;
}

function unshown({ task, of, index }, file, replace) {
  const size = `${(file.added + file.removed).toLocaleString()} changed lines, in a file of ${file.bytes.toLocaleString()} bytes`;
  const unfold = () => look("diff", { id: task.id, of, file: index }).then(({ files }) => replace(files[0]), complain);
  if (file.folded) return h("p.unshown", null, `Folded: ${size}.`, h("button", { onclick: unfold }, "Show it"));
  if (file.marks.includes("binary")) return h("p.unshown", null, `A binary file of ${file.bytes.toLocaleString()} bytes.`);
  return h("p.unshown", null, file.added + file.removed ? `Too large to show: ${size}.` : "No line has changed.");
}

function lines(at, file) {
  const rows = file.rows.map(line);
  const element = h("div.lines", { tabindex: 0, role: "group", "aria-label": `The lines of ${file.path}` });
  for (let start = 0; start < rows.length; start += BLOCK) {
    const block = rows.slice(start, start + BLOCK);
    element.append(h("div.block", { style: `--rows: ${block.length}` }, block));
  }
  const isCode = (row) => "+- ".includes(file.rows[row]?.[0]);
  let current = 0;
  function comment(row) {
    if (!isCode(row) || !element.closest("[data-reviewing]")) return;
    if (!rows[row].nextSibling?.matches(".comment")) rows[row].after(commentBox(at, file, row, "", element));
    rows[row].nextSibling.querySelector("textarea").focus();
  }
  function select(row) {
    rows[current].removeAttribute("data-current");
    rows[(current = row)].setAttribute("data-current", "");
  }
  element.onclick = ({ target }) => {
    if (!target.matches(".gutter")) return;
    select(rows.indexOf(target.parentNode));
    comment(current);
  };
  element.onkeydown = (event) => {
    const next = current + STEPS[event.key];
    if (event.target !== element || !(rows[next] || event.key === "Enter")) return;
    event.preventDefault();
    if (event.key === "Enter") return comment(current);
    select(next);
    rows[next].scrollIntoView({ block: "nearest" });
  };
  for (const { file: index, row, text } of commentsOn(at.task)) {
    if (index === at.index) rows[row]?.after(commentBox(at, file, row, text, element));
  }
  return element;
}

// There may be tens of thousands of these, and `h` would take twice as long.
function line([sign, old, now, pieces]) {
  const [row, gutter, code] = ["div", "span", "span"].map((tag) => document.createElement(tag));
  row.className = `line ${SIGNS[sign]}`;
  gutter.className = "gutter";
  if (old) gutter.setAttribute("data-old", old);
  if (now) gutter.setAttribute("data-new", now);
  code.className = "code";
  code.append(...pieces.map(piece));
  row.append(gutter, code);
  return row;
}

const piece = ([kind, text]) =>
  kind ? Object.assign(document.createElement("span"), { className: `as-${kind}`, textContent: text }) : text;

function commentBox({ task, index }, file, row, text, lines) {
  const [, old, now, pieces] = file.rows[row];
  const place = now ? `${file.path}:${now}` : `${file.oldPath}:${old} (a line that was removed)`;
  const save = (typed) => {
    saveComment(task, { file: index, row, place, code: pieces.map(([, code]) => code).join(""), text: typed });
    redraw();
  };
  const remove = () => {
    lines.focus({ preventScroll: true });
    box.remove();
    save("");
  };
  const box = h("div.comment", null,
    h("textarea", { rows: 2, "aria-label": `Comment on ${place}`, placeholder: "What should change here?", oninput: ({ target }) => save(target.value) }, text),
    h("button.quiet.square", { "aria-label": `Remove the comment on ${place}`, onclick: remove }, icon("close")));
  return box;
}
