/** The page's side of the workspace: sends one request at a time and stores what comes back. */
import { Refusal, request } from "./api.js";

const PATIENCE_MS = 700;

export class Session {
  #store;
  #queue = Promise.resolve();

  constructor(store) {
    this.#store = store;
  }

  /** Run `task` after those before it. If it is refused, say why and resolve to undefined. */
  enqueue(task) {
    const result = this.#queue.then(async () => {
      const slow = setTimeout(() => this.#store.set({ busy: true }), PATIENCE_MS);
      try {
        return await task();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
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

  refresh() {
    return this.enqueue(async () => this.#adopt(await request("state")));
  }

  /** Send a change, and resolve to the new document. `patch` is stored together with it. */
  send(path, body = {}, patch = {}) {
    return this.enqueue(async () => this.#adopt(await request(path, body), patch));
  }

  /** Let `change` alter a copy of the latest settings, and send that. */
  async edit(change) {
    const edited = await this.enqueue(async () => {
      const settings = structuredClone(this.#store.state.doc.settings);
      change(settings);
      return this.#adopt(await request("settings", settings));
    });
    // Puts the controls back to the settings that still hold.
    if (!edited) this.#store.set({ doc: { ...this.#store.state.doc } });
    return edited;
  }

  async #adopt(doc, patch) {
    const plotted = (it) =>
      JSON.stringify(it && [it.table.revision, it.settings.axes, it.settings.held_out]);
    let { points, label, selected } = this.#store.state;
    if (plotted(doc) !== plotted(this.#store.state.doc)) {
      points = new Float64Array(await request("points", undefined, "arrayBuffer"));
    }
    if (!doc.table.classes.includes(label)) label = doc.table.classes[0];
    if (!doc.settings.shapes[selected]) selected = null;
    this.#store.set({ doc, points, label, selected, notice: null, lesson: null, ...patch });
    return doc;
  }
}
