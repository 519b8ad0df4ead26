// Whatever appears under the pointer takes no click that was meant for what was there before.
//
// Two rules do this. The second click of a double click counts only on the control that took the
// first. And a button that changes something, marked `data-acts`, takes no click for a moment after
// it has appeared, moved or been pressed.

export const REACTION_MS = 500;
const NEAR_PX = { mouse: 8, touch: 36 };
const CONTROLS = "a, button, label, select, summary, .gutter";

const readyAt = new WeakMap();
let first = null;
let isStray = false;

const acting = () => [...document.querySelectorAll("[data-acts]")];

function where(button) {
  const { x, y, width } = button.getBoundingClientRect();
  return [x, y, width].map(Math.round).join();
}

function mark(button) {
  if (performance.now() < readyAt.get(button)) button.setAttribute("aria-disabled", "true");
  else button.removeAttribute("aria-disabled");
}

export function hold(button) {
  readyAt.set(button, performance.now() + REACTION_MS);
  mark(button);
  setTimeout(() => mark(button), REACTION_MS + 5);
}

/** Around anything that may change what is where on the page. */
export function rearranging(change) {
  const before = new Map(acting().map((button) => [button, where(button)]));
  change();
  for (const button of acting()) {
    if (before.get(button) !== where(button)) hold(button);
    else mark(button);
  }
}

function onPress({ target, clientX: x, clientY: y, pointerType, timeStamp }) {
  const control = target.closest(CONTROLS) ?? target;
  const isSecond = first && timeStamp - first.at < REACTION_MS && Math.hypot(x - first.x, y - first.y) <= (NEAR_PX[pointerType] ?? NEAR_PX.touch);
  isStray = (isSecond && control !== first.control) || control.matches("[aria-disabled]");
  first = isSecond ? { ...first, at: timeStamp } : { control, x, y, at: timeStamp };
}

function unlessStray(event) {
  // A click with no count comes from a key, and the focus is where the person put it.
  if (event.type === "click" && !event.detail) return;
  const button = event.target.closest("[data-acts]");
  if (isStray || button?.matches("[aria-disabled]")) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (button && event.type === "click") {
    hold(button);
  }
}

addEventListener("pointerdown", onPress, true);
addEventListener("mousedown", unlessStray, true);
addEventListener("click", unlessStray, true);
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea") && !event.ctrlKey && !event.metaKey;
  if (!event.repeat || event.key !== "Enter" || isTyping) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, true);
