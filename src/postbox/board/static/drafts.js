// The agents' files as they are being edited. They stay in memory, since a roster may hold a secret.

import { act } from "./acting.js";
import { look } from "./api.js";

export const ROSTER = "agents.toml";
const drafts = new Map();

class Draft {
  text = "";
  /** What the text began as, and what the file holds now. A revision of "" means no file. */
  base = { text: "", revision: "" };
  latest = this.base;
  refusal = null;
  saves = 0;

  constructor(name) {
    this.name = name;
  }

  get isEdited() {
    return this.text !== this.base.text;
  }

  get isOvertaken() {
    return this.latest.revision !== this.base.revision;
  }

  async fetch(query = { has: this.latest.revision }) {
    const saves = this.saves;
    const file = await look("file", { name: this.name, ...query });
    if (saves !== this.saves) return;
    if (file.revision !== this.latest.revision || file.revealed) this.latest = { text: "", ...file };
    if (!this.isEdited) this.discard();
  }

  /** The server withholds a roster in which it cannot hide secrets, until it is asked for that revision. */
  reveal() {
    return this.fetch({ reveal: this.latest.revision });
  }

  discard() {
    Object.assign(this, { base: this.latest, text: this.latest.text, refusal: null });
  }

  /** The server refuses unless the file is still at the revision of `over`. */
  async save(over = this.base) {
    const { name, text } = this;
    const saved = await act("save-file", { name, text, revision: over.revision });
    this.base = this.latest = { text, ...saved };
    if (this.text === text) this.text = this.base.text;
    this.refusal = null;
    this.saves++;
  }

  async remove() {
    await act("remove-file", { name: this.name, revision: this.base.revision });
    drafts.delete(this.name);
  }
}

export const draftOf = (name) => drafts.get(name) ?? drafts.set(name, new Draft(name)).get(name);
export const unsaved = () => [...drafts.values()].filter((draft) => draft.isEdited).map(({ name }) => name);

addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
