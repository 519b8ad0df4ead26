// The Runs part of an open card. One run at a time shows its output, as it comes.

import { redraw } from "./acting.js";
import { look } from "./api.js";
import { counted } from "./card.js";
import { toast } from "./dialogs.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { stop } from "./moves.js";
import { sleep, span, time } from "./times.js";

const MAX_CHARACTERS = 512_000;
const RETRY_MS = 1000;
const TONES = { "": "doing", finished: "done", interrupted: "todo" };
const FEW = 4;

/** The name of the run that the person chose, or "" for none. Until then, the latest is chosen. */
let chosen;
let isListingAll = false;
let following = null;

const choose = (name) => ((chosen = name), redraw());

function openRun({ runs, lane }) {
  const running = runs.findLast((run) => !run.ending)?.name;
  // A run that ends stays open for the person who was watching it.
  return chosen ?? running ?? following?.element.dataset.key ?? (["doing", "dead"].includes(lane) && runs.at(-1).name);
}

/** The result of the check, for the person who judges the work. */
export function check(task) {
  if (!task.runs.length || !(task.check || task.lane === "review")) return null;
  if (!task.check) return h("p.check", { "data-lane": "todo" }, icon("missing"), "No check was run on this work.");
  const { name, ending, why } = task.check;
  const tone = TONES[ending] ?? "dead";
  const result = { "": "The check is running.", finished: "The check passed." }[ending] ?? `The check did not pass: ${why}.`;
  const showOutput = () => {
    isListingAll ||= !task.runs.slice(-FEW).some((run) => run.name === name);
    choose(name);
    document.querySelector(".output")?.scrollIntoView({ block: "nearest" });
  };
  return h("p.check", { "data-lane": tone }, icon(tone), h("span", null, result), h("button.quiet", { onclick: showOutput }, "Its output"));
}

export function runs(task) {
  if (!task.runs.length) return null;
  const open = openRun(task);
  const listed = isListingAll ? task.runs : task.runs.filter((run, index) => index >= task.runs.length - FEW || run.name === open);
  const isRunning = task.claimed && task.runs.some((run) => !run.ending);
  return h("section", { key: "runs", "aria-label": "Runs" },
    h("h3", null, "Runs", task.cost && h("span", null, `${task.cost} in all`)),
    listed.length < task.runs.length && h("button.quiet", { key: "all", onclick: () => ((isListingAll = true), redraw()) }, `Show ${task.runs.length - listed.length} earlier`),
    h("ol.runs", null, listed.map((run) => row(newest(run), run.name === open))),
    task.takeOver && h("div.take-over", null,
      isRunning && h("button.danger", { key: "stop", onclick: () => stop(task) }, "Stop the run"),
      h("button", { key: "copy", onclick: () => copy(task.takeOver) }, "Copy the command to take it over"),
      h("code", null, task.takeOver)));
}

/** The output's answers come more often than the card's. */
const newest = (run) => (!run.ending && following?.run?.name === run.name ? following.run : run);

function row({ name, title, client, ending, state, why, started, ended, turns, cost }, isOpen) {
  const tone = TONES[ending] ?? "dead";
  return h("li", { key: name },
    h("button.run", { "aria-expanded": String(isOpen), "data-lane": tone, onclick: () => choose(isOpen ? "" : name) },
      icon(tone), h("b", null, title), h("span.state", null, state),
      h("span.figures", null, [client, turns > 0 && counted(turns, "turn"), cost].filter(Boolean).map((figure) => `${figure} · `),
        ended ? span(ended - started, 2) : time("for", started))),
    why && h("p.why", null, why),
    isOpen && h("pre.output", { key: name, own: true, tabindex: 0, role: "group", "aria-label": `The output of ${title}` }));
}

const copy = (command) => navigator.clipboard.writeText(command).then(
  () => toast("Copied. Run it in a terminal."),
  () => toast("The browser would not copy it. Select the command instead.", { bad: true }));

/** After each redraw: follow the output of the open run, and of no other. */
export function fillRuns(task) {
  const element = document.querySelector(".output");
  if (element === (following?.element ?? null)) return;
  following?.abort.abort();
  following = element && { element, abort: new AbortController() };
  if (following) follow(following, task.id, element.dataset.key);
}

export function forgetRuns() {
  following?.abort.abort();
  [chosen, isListingAll, following] = [undefined, false, null];
}

async function follow(state, id, run) {
  const { element, abort: { signal } } = state;
  const unfinished = new Text();
  element.replaceChildren(unfinished);
  for (let from = 0, mark = ""; !signal.aborted && !state.run?.ending; ) {
    try {
      // A tab that is out of sight must not use up one of the browser's six connections.
      if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      const more = await look("output", { id, run, from, mark }, signal);
      if (!more.run) continue;
      [from, mark, state.run] = [more.next, more.mark, more.run];
      append(element, unfinished, more);
      redraw();
      // However much it prints, the page gets time for other work.
      await sleep(more.skipped ? 200 : 30);
    } catch (error) {
      if (error.reason === "no-such-task") return element.replaceChildren("This run is no longer kept.");
      await sleep(RETRY_MS);
    }
  }
}

function append(element, unfinished, { lines, rest, skipped }) {
  const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  const parts = [...element.querySelectorAll("div")];
  let length = parts.reduce((sum, part) => sum + part.firstChild.length, lines.length);
  const isCut = skipped || length > MAX_CHARACTERS;
  for (const part of parts) {
    if (!skipped && length <= MAX_CHARACTERS) break;
    length -= part.firstChild.length;
    part.remove();
  }
  if (isCut && !element.querySelector("p")) element.prepend(h("p.muted", null, "Earlier output is left out here."));
  if (lines) unfinished.before(h("div", null, lines));
  unfinished.data = rest;
  if (isAtEnd) element.scrollTop = element.scrollHeight;
}
