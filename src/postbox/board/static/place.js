// Where the person is: the view, the filters and the open card. It lives after the URL's #.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function linkTo(changes) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

/** Unlike a link, it adds no entry to the browser's history. */
export function go(changes) {
  history.replaceState(null, "", location.pathname + linkTo(changes).replace(/^#$/, ""));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
