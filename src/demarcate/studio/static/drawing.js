/** Changes to the list of shapes, from the pointer or the keyboard. */
import { NO_DRAFT } from "./session.js";
import { inData, onScreen } from "./shapes.js";

export class Drawing {
  #store;
  #session;

  constructor(store, session) {
    this.#store = store;
    this.#session = session;
  }

  get #shapes() {
    return this.#store.state.draft ?? this.#store.state.doc.settings.shapes;
  }

  /** The index that a new shape gets. */
  get end() {
    return this.#shapes.length;
  }

  /** The shape at `index` in pixels, if there is one on these axes. */
  shown(index) {
    const { doc, viewport } = this.#store.state;
    return this.#shapes[index] && onScreen(this.#shapes[index], doc.settings.axes, viewport);
  }

  /** A shape of the chosen tool and class with the given geometry. */
  fresh(geometry) {
    const { tool, label, doc } = this.#store.state;
    return { kind: tool, label, features: doc.settings.axes, ...geometry };
  }

  /** Preview `shape`, given in pixels, at `index`. The regions follow, but nothing is saved. */
  preview(index, shape) {
    const draft = this.#shapes.toSpliced(index, 1, inData(shape, this.#store.state.viewport));
    this.#store.set({ draft, selected: index, playing: false });
  }

  /** Save the previewed shapes as the start of training. Invalid ones stay, to be corrected. */
  async commit() {
    const { draft } = this.#store.state;
    if (!draft) return;
    const kept = await this.#session.edit((settings) => {
      settings.shapes = draft;
      settings.drawn = true;
    });
    if (this.#store.state.draft === draft)
      this.#store.set(kept ? { draft: null } : { tool: "move" });
  }

  cancel() {
    this.#store.set(NO_DRAFT);
  }

  /** Let `change` alter the selected shape, in the data's units. */
  alter(change) {
    const { selected } = this.#store.state;
    if (!this.#shapes[selected]) return;
    this.#session.edit(({ shapes }) => shapes[selected] && change(shapes[selected]));
  }

  toggleLock() {
    this.alter((shape) => Object.assign(shape, { locked: !shape.locked }));
  }

  remove() {
    const { selected } = this.#store.state;
    if (!this.#shapes[selected]) return;
    this.cancel();
    this.#session.edit(({ shapes }) => shapes.splice(selected, 1));
  }

  /** Add rows of the chosen class at `pixels`. */
  async paint(pixels) {
    const { viewport, label } = this.#store.state;
    await this.#session.send("paint", { places: pixels.map((p) => viewport.toData(p)), label });
    if (this.#store.state.unsent === pixels) this.#store.set({ unsent: [] });
  }
}
