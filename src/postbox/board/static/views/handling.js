// Move a card between lanes, by mouse or keyboard, and animate the move.

import { LANES } from "../card.js";
import { isTyping } from "../keys.js";
import { moveTo } from "../moves.js";

const ORDER = Object.keys(LANES);
const SIDEWAYS = { ArrowLeft: -1, ArrowRight: 1 };
const UPRIGHT = { ArrowUp: -1, ArrowDown: 1 };
const calm = matchMedia("(prefers-reduced-motion: reduce)");

// The card as it was when picked up, so that the server can tell if the task has changed since.
let dragged = null;

const cardsIn = (element) => [...element.querySelectorAll(".lane .card")];

export const handle = (task) => ({
  ondragstart(event) {
    dragged = task;
    event.dataTransfer.effectAllowed = "move";
    event.dataTransfer.clearData();
    event.dataTransfer.setData("application/x-postbox", task.id);
  },
  ondragend: () => lightUp(null),
  onkeydown(event) {
    const lane = ORDER.slice(0, -1)[task.lane === "dead" ? 0 : ORDER.indexOf(task.lane) + SIDEWAYS[event.key]];
    if (event.shiftKey && SIDEWAYS[event.key] && lane && !event.repeat) moveTo(task, lane);
  },
});

export const dropZone = (lane) => ({
  ondragover(event) {
    if (!event.dataTransfer.types.includes("application/x-postbox") || !dragged) return;
    lightUp(lane === dragged.lane ? null : lane);
    if (lane !== dragged.lane) event.preventDefault();
  },
  ondragenter: (event) => event.currentTarget.ondragover(event),
  ondragleave: (event) => event.currentTarget.contains(event.relatedTarget) || lightUp(null),
  ondrop(event) {
    event.preventDefault();
    lightUp(null);
    moveTo(dragged, lane);
  },
});

// On the body, where a redraw in mid-drag leaves it alone.
const lightUp = (lane) => (document.body.dataset.over = lane ?? "");

addEventListener("keydown", (event) => {
  const [across, down] = [SIDEWAYS[event.key], UPRIGHT[event.key]];
  if (!(across || down) || event.shiftKey || event.altKey || event.metaKey || isTyping(event)) return;
  const lanes = [...document.querySelectorAll(".lane")].map(cardsIn).filter((cards) => cards.length);
  const column = lanes.findIndex((cards) => cards.includes(event.target));
  if (column < 0 && event.target !== document.body) return;
  const row = lanes[column]?.indexOf(event.target);
  const next = column < 0 ? lanes[0] : lanes[column + (across ?? 0)];
  const target = column < 0 ? next?.[0] : next?.[Math.min(row + (down ?? 0), next.length - 1)];
  if (target) event.preventDefault();
  target?.focus();
});

/** Around a redraw: focus stays with its card, and a card that has moved glides there. */
export function keepingTrack(element, redraw) {
  const focused = document.activeElement.dataset?.id;
  const before = new Map(cardsIn(element).map((card) => [card.dataset.id, card.dataset.lane]));
  redraw();
  const cards = cardsIn(element);
  if (document.activeElement === document.body) cards.find((card) => card.dataset.id === focused)?.focus();
  if (calm.matches || !before.size) return;
  const arrived = cards.filter((card) => before.get(card.dataset.id) !== card.dataset.lane);
  if (arrived.length > 5) return;
  for (const card of arrived) {
    const was = before.get(card.dataset.id);
    const side = was ? Math.sign(ORDER.indexOf(was) - ORDER.indexOf(card.dataset.lane)) : 0;
    card.parentNode.animate({ translate: [side ? `${side * 24}px 0` : "0 -8px", "0 0"] }, { duration: 200, easing: "ease-out" });
    card.animate({ borderColor: ["var(--lane)", "var(--line)"] }, { duration: 1500, easing: "steps(4)" });
  }
}
