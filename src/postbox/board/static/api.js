// Talk to the server. A refusal is thrown with its `reason`; "offline" means that nothing answered.

import { setClock } from "./times.js";

const PATIENCE_MS = 60_000;
const pending = new Set();
let answeredAt = 0;

export class Refusal extends Error {
  constructor({ reason, error, cause, forceable, line, revision }) {
    super(error, { cause });
    Object.assign(this, { reason, forceable, line, revision });
  }
}

export const look = (name, query = {}, signal) => request(`api/${name}?${new URLSearchParams(query)}`, { signal });
export const post = (name, values) => request(`api/${name}`, { method: "POST", body: JSON.stringify(values) });
export const redeem = (ticket) => request("ticket", { method: "POST" }, ticket);
export const tryToken = (token) => request("api/changes", {}, token);

/** For how long the page has been asking, and has had no answer of any kind. */
export const silenceMs = () => (pending.size ? performance.now() - Math.max(answeredAt, Math.min(...[...pending].map(({ at }) => at))) : 0);

async function request(path, options, token = localStorage.token ?? "") {
  const headers = { Authorization: `Bearer ${token.replace(/[^!-~]/g, "")}` };
  const signal = AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), options.signal].filter(Boolean));
  const asked = { at: performance.now() };
  let response, text;
  pending.add(asked);
  try {
    response = await fetch(path, { ...options, headers, signal });
    text = await response.text();
    answeredAt = performance.now();
  } catch {
    throw new Refusal({ reason: "offline", error: "postbox board does not answer. Is it still running?" });
  } finally {
    pending.delete(asked);
  }
  if (response.status === 413) {
    throw new Refusal({ reason: "too-large", error: "That text is too large. Nothing was changed." });
  }
  if (response.headers.get("Content-Type") !== "application/json") {
    throw new Refusal({ reason: "error", error: `The server answered ${response.status}; see its terminal.` });
  }
  const data = JSON.parse(text);
  if (!response.ok) throw new Refusal(data);
  if (data.now) setClock(data.now);
  return data;
}
