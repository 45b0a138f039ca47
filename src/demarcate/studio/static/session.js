/** Sends one request at a time to the server, and puts the responses in the store. */
import { RequestError, request } from "./api.js";

const BUSY_AFTER_MS = 700;
/** Put this in the store to discard the selection and any unfinished shape. */
export const NO_DRAFT = { draft: null, corners: [], selected: null };

export class Session {
  #store;
  #queue = Promise.resolve();

  constructor(store) {
    this.#store = store;
  }

  /** Run `task` after those before it. If it is refused, say why and resolve to undefined. */
  enqueue(task) {
    const result = this.#queue.then(async () => {
      const slow = setTimeout(() => this.#store.set({ busy: true }), BUSY_AFTER_MS);
      try {
        return await task();
      } catch (error) {
        if (!(error instanceof RequestError)) throw error;
        this.#store.set({ notice: { text: error.message }, playing: false, lesson: null });
      } finally {
        clearTimeout(slow);
        this.#store.set({ busy: false });
      }
    });
    this.#queue = result.catch(reportError);
    return result;
  }

  fetch(path, body, readAs) {
    return this.enqueue(() => request(path, body, readAs));
  }

  /** Catch up with what another tab may have changed. */
  refresh() {
    return this.enqueue(async () => {
      const doc = await request("state");
      const { doc: known, notice } = this.#store.state;
      return doc.revision === known?.revision ? known : this.#adopt(doc, { ...NO_DRAFT, notice });
    });
  }

  /** Send a change, and resolve to the new document. `patch` is stored together with it. */
  send(path, body = {}, patch = {}) {
    return this.enqueue(async () => this.#adopt(await request(path, body), patch));
  }

  /** Let `change` alter a copy of the latest settings, and send that. */
  async edit(change) {
    const edited = await this.enqueue(async () => {
      const { settings, revision } = structuredClone(this.#store.state.doc);
      change(settings);
      return this.#adopt(await request(`settings?revision=${revision}`, settings));
    });
    // After a refusal, this resets the controls to the settings on the server.
    if (!edited) this.#store.set({ doc: { ...this.#store.state.doc } });
    return edited;
  }

  async #adopt(doc, patch) {
    const known = this.#store.state.doc;
    const differs = (part) => !known || JSON.stringify(part(doc)) !== JSON.stringify(part(known));
    let { points } = this.#store.state;
    if (differs((it) => [it.table.revision, it.settings.axes, it.settings.held_out])) {
      points = new Float64Array(await request("points", undefined, "arrayBuffer"));
    }
    // Read only now, since the user may have chosen another while the points were on their way.
    let { label, selected } = this.#store.state;
    if (!doc.table.classes.includes(label)) label = doc.table.classes[0];
    if (!doc.settings.shapes[selected]) selected = null;
    const cleared = differs((it) => [it.table.name, it.table.label, it.settings.axes]) && NO_DRAFT;
    this.#store.set({
      doc,
      points,
      label,
      ...cleared,
      selected,
      notice: null,
      lesson: null,
      ...patch,
    });
    return doc;
  }
}
