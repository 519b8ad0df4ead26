// A picture of tasks and what they wait for. Work flows from left to right, and each chain has rows of its own.

import { LANES, route, shortId } from "../card.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { linkTo } from "../place.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [224, 88, 280, 104];

/** Tasks that are linked to no other share one grid, after the chains. */
export function picture(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  for (const node of nodes) node.before = node.after.map((id) => byId.get(id)).filter(Boolean);
  const every = chains(nodes);
  const alone = every.filter((chain) => chain.length === 1).flat();
  return [every.filter((chain) => chain.length > 1).map(drawing), alone.length > 0 && h("div.chain.unlinked", null, alone.map(box))];
}

function chains(nodes) {
  const leaders = new Map(nodes.map((node) => [node, node]));
  const leader = (node) => (leaders.get(node) === node ? node : leader(leaders.get(node)));
  for (const node of nodes) for (const other of node.before) leaders.set(leader(other), leader(node));
  return [...Map.groupBy(nodes, leader).values()];
}

function arrange(nodes) {
  function depth(node) {
    if (node.column === undefined) {
      node.column = 0; // Set first, since hand-edited files can form a cycle.
      node.column = Math.max(0, ...node.before.map((other) => depth(other) + 1));
    }
    return node.column;
  }
  nodes.forEach(depth);
  // A task that waits for nothing stands just before the first that needs it.
  for (const node of nodes.filter(({ before }) => !before.length)) {
    const needed = nodes.filter(({ before }) => before.includes(node)).map(({ column }) => column);
    if (needed.length) node.column = Math.min(...needed) - 1;
  }
  const columns = [...Map.groupBy(nodes, depth)].sort(([a], [b]) => a - b).map(([, column]) => column);
  const level = ({ before }) => before.reduce((sum, other) => sum + (other.row ?? 0), 0) / before.length;
  const order = (node) => (node.before.length ? level(node) : nodes.length);
  for (const column of columns) {
    let free = 0;
    for (const node of column.sort((a, b) => order(a) - order(b))) {
      const peers = column.filter((other) => level(other) === level(node)).length;
      node.row = peers ? Math.max(free, level(node) - (peers - 1) / 2) : free;
      free = node.row + 1;
      [node.x, node.y] = [node.column * ACROSS, node.row * DOWN];
    }
  }
  return columns.flat();
}

function drawing(chain) {
  const nodes = arrange(chain);
  const width = Math.max(...nodes.map(({ x }) => x)) + WIDTH;
  const height = Math.max(...nodes.map(({ y }) => y)) + HEIGHT;
  return h("div.chain", { key: chain[0].id },
    h("div.canvas", { style: `width: ${width}px; height: ${height}px` },
      h("svg.edges", { width, height, "aria-hidden": "true" }, nodes.map((node) => node.before.map((other) => edge(other, node)))),
      nodes.map(box)));
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
  // An edge that skips columns keeps to the gap between two rows, clear of their cards.
  const gap = from.y + HEIGHT + (DOWN - HEIGHT) / 2;
  const bend = (xa, ya, xb, yb) => `C${(xa + xb) / 2} ${ya} ${(xa + xb) / 2} ${yb} ${xb} ${yb}`;
  const [enter, leave] = [from.x + ACROSS, to.x - ACROSS + WIDTH];
  const path = to.column - from.column > 1
    ? `${bend(x1, y1, enter, gap)}H${leave}${bend(leave, gap, x2 - 6, y2)}`
    : bend(x1, y1, x2 - 6, y2);
  return h("path", { "data-lane": from.obstacle?.stuck ? "dead" : from.lane, d: `M${x1} ${y1}${path}h6m-5 -4l5 4l-5 4` });
}

function box(node) {
  const found = node.lane !== "missing";
  const style = `left: ${node.x ?? 0}px; top: ${node.y ?? 0}px; --width: ${WIDTH}px; height: ${HEIGHT}px`;
  const isStuck = node.obstacle?.stuck;
  const state = isStuck ? "Stuck" : node.obstacle ? "Waiting" : node.landing?.label ?? (node.deadReason || LANES[node.lane]) ?? "Missing";
  return h(found ? "a.card.node" : "div.card.node", { key: node.id, style, href: found && linkTo({ card: node.id }), "data-lane": node.lane, "data-stuck": isStuck },
    h("span.subject", { dir: "auto" }, node.subject),
    h("span.byline", null, found ? route(node) : h("code", null, shortId(node.id)), h("span.state", null, icon(isStuck ? "missing" : node.obstacle ? "blocked" : node.lane), state[0].toUpperCase() + state.slice(1))),
    node.before.length > 0 && h("span.unseen", null, `After: ${node.before.map(({ subject }) => subject).join("; ")}`));
}
