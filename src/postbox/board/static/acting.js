// Change something, say what happened, and show it at once.

import { post } from "./api.js";
import { toast } from "./dialogs.js";

export const refreshSoon = () => dispatchEvent(new Event("stale"));
/** Draws the open card again from the data that it has. */
export const redraw = () => dispatchEvent(new Event("redraw"));

export async function act(name, values) {
  try {
    const answer = await post(name, values);
    if (answer.said) toast(answer.said);
    for (const warning of answer.warnings) toast(warning, { bad: true });
    return answer;
  } finally {
    refreshSoon();
  }
}

export const complain = (error) => toast(error.message, { bad: true });
