// Where the person is: the view, the filters and the open card. It lives after the URL's #.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function linkTo(changes) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

// Opening a card adds an entry to the history, so that Back closes it. Closing it in another way
// cannot remove that entry. So the entry is marked `closed`: the next link uses it again, and Back
// passes over it.
let state = history.state;

function arrive(how, hash, newState) {
  history[how]((state = newState), "", location.pathname + hash.replace(/^#$/, ""));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Unlike a link, it adds no entry to the browser's history. */
export function go(changes) {
  const isClosing = state === "opened" && changes.card === "";
  arrive("replaceState", linkTo(changes), isClosing ? "closed" : state);
}

export function follow(hash) {
  const opens = new URLSearchParams(hash.slice(1)).has("card");
  if (hash === linkTo({})) return;
  if (place().card) arrive("replaceState", hash, opens ? state : null);
  else arrive(state === "closed" ? "replaceState" : "pushState", hash, opens ? "opened" : null);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  follow(link.getAttribute("href"));
});

let shown = linkTo({});
addEventListener("hashchange", () => (shown = linkTo({})));
addEventListener("popstate", () => {
  if (state === "closed" && linkTo({}) === shown) history.back();
  state = history.state;
});
