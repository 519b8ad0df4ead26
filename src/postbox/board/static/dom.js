// Build elements, and bring the page up to date without replacing what a person is using.

import { rearranging } from "./clicks.js";

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);
// `key` tells an element from its siblings. `own` says that other code fills it, and not `patch`.
const OWN_PROPERTIES = new Set(["key", "own"]);

export const byId = (id) => document.getElementById(id);

/** h("a.card", {href}, ...children). A string among the children is always text. */
export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  node.handlers = {};
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) node[key] = node.handlers[key] = value;
    else set(node, OWN_PROPERTIES.has(key) ? `data-${key}` : key, value === true ? "" : value);
  }
  const within = present(children);
  node.append(...within);
  node.listens = Object.keys(node.handlers).length > 0 || within.some((child) => child.listens);
  return node;
}

/** Only for HTML that the server has cleaned. */
export function prose(html) {
  const node = h("div.prose");
  node.innerHTML = html;
  for (const wide of node.querySelectorAll("pre, table")) wide.tabIndex = 0;
  return node;
}

/** Make `parent` hold these children. Nodes that match are kept, with focus, scroll and typing. */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  const fallback = parent.contains(focused) && (focused.closest("dialog") ?? focused.closest("[data-focus]"));
  rearranging(() => reconcile(parent, children));
  // Without this, a keyboard would start again from the top of the page.
  if (fallback && !focused.isConnected) (fallback.querySelector("[autofocus]") ?? fallback).focus({ preventScroll: true });
}

function reconcile(parent, children) {
  const kept = Map.groupBy([...parent.childNodes], identity);
  const wanted = present(children).map((child) => {
    const fresh = child instanceof Node ? child : new Text(child);
    const old = kept.get(identity(fresh))?.shift();
    return old ? update(old, fresh) : fresh;
  });
  for (const unused of [...kept.values()].flat()) unused.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  // isEqualNode ignores event handlers.
  if (!old.listens && !fresh.listens && old.isEqualNode(fresh)) return old;
  old.listens = fresh.listens;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
  for (const name in { ...old.handlers, ...fresh.handlers }) old[name] = fresh[name];
  old.handlers = fresh.handlers;
  if (!("own" in old.dataset)) reconcile(old, [...fresh.childNodes]);
  return old;
}

function set(node, name, value) {
  // The content security policy blocks the style attribute, but allows cssText.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

const identity = (node) => `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
