/** Requests a frame whenever the plot is out of date, and at the chosen speed while training. */
import { NO_DRAFT } from "./session.js";

const nextPaint = () => new Promise(requestAnimationFrame);

export class Player {
  #store;
  #session;
  #running = false;
  #stale = false;
  #stepsDue = 0;
  #unpainted = null;

  constructor(store, session) {
    this.#store = store;
    this.#session = session;
    store.watch(["doc", "viewport", "draft", "playing"], () => this.#wake());
  }

  async toggle() {
    const { playing, frame } = this.#store.state;
    if (!playing && frame?.run.finished) await this.reset();
    this.#store.set({ ...NO_DRAFT, playing: !playing, notice: null });
  }

  step() {
    this.#store.set({ ...NO_DRAFT, playing: false });
    this.#stepsDue = 1;
    this.#wake();
  }

  reset() {
    this.#store.set({ playing: false });
    return this.#session.send("reset");
  }

  async #wake() {
    this.#stale = true;
    if (this.#running) return;
    this.#running = true;
    let before = performance.now();
    while (this.#stale || this.#store.state.playing) {
      const { playing, speed, frame } = this.#store.state;
      const now = performance.now();
      // The model changes most in the first steps, so by default those are shown slowly.
      const pace = speed || 6 + 0.6 * (frame?.run.step ?? 0);
      // After a stall, such as a hidden tab, the run goes on from where it was.
      if (playing) this.#stepsDue += (pace * Math.min(now - before, 200)) / 1000;
      before = now;
      const due = this.#stale || this.#stepsDue >= 1;
      await (due ? this.#showFrame() : nextPaint());
    }
    this.#running = false;
  }

  async #showFrame() {
    const { viewport, playing, draft } = this.#store.state;
    const steps = Math.floor(this.#stepsDue);
    this.#stepsDue -= steps;
    this.#stale = false;
    const body = { view: viewport.view, steps, draft, still: !playing && !draft };
    const frame = await this.#session.fetch("frame", body);
    if (!frame) return;
    if (frame.revision !== this.#store.state.doc.revision) {
      // Another tab has changed the document.
      await this.#session.refresh();
    } else if (frame.invalid) {
      this.#store.set({ invalid: frame.invalid });
    } else if (playing && !frame.run.finished) {
      // Painting later lets the server work on the next frame meanwhile.
      this.#unpainted = frame;
      requestAnimationFrame(() => this.#paint(this.#unpainted));
    } else {
      this.#paint(frame);
      if (playing) this.#store.set({ playing: false });
    }
  }

  #paint(frame) {
    this.#unpainted = null;
    if (frame?.revision === this.#store.state.doc.revision)
      this.#store.set({ frame, invalid: null });
  }
}
