/** Asks for frames: whenever the picture is out of date, and at the chosen pace while playing. */
import { PEN_UP } from "./session.js";

const nextPaint = () => new Promise(requestAnimationFrame);

export class Player {
  #store;
  #session;
  #running = false;
  #stale = false;
  #stepsOwed = 0;
  #unpainted = null;

  constructor(store, session) {
    this.#store = store;
    this.#session = session;
    store.watch(["doc", "viewport", "draft", "playing"], () => this.#wake());
  }

  async toggle() {
    const { playing, frame } = this.#store.state;
    if (!playing && frame?.run.finished) await this.reset();
    this.#store.set({ ...PEN_UP, playing: !playing, notice: null });
  }

  step() {
    this.#store.set({ ...PEN_UP, playing: false });
    this.#stepsOwed = 1;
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
      // Most happens in the first steps, so by default those get the most time.
      const pace = speed || 6 + 0.6 * (frame?.run.step ?? 0);
      // After a stall, such as a hidden tab, the run goes on from where it was.
      if (playing) this.#stepsOwed += (pace * Math.min(now - before, 200)) / 1000;
      before = now;
      const due = this.#stale || this.#stepsOwed >= 1;
      await (due ? this.#showFrame() : nextPaint());
    }
    this.#running = false;
  }

  async #showFrame() {
    const { viewport, playing, draft } = this.#store.state;
    const steps = Math.floor(this.#stepsOwed);
    this.#stepsOwed -= steps;
    this.#stale = false;
    const wish = { view: viewport.view, steps, draft, still: !playing && !draft };
    const frame = await this.#session.fetch("frame", wish);
    if (!frame) return;
    if (frame.revision !== this.#store.state.doc.revision) {
      // Another tab has changed the document.
      await this.#session.refresh();
    } else if (frame.flaw) {
      this.#store.set({ flaw: frame.flaw });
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
    if (frame?.revision === this.#store.state.doc.revision) this.#store.set({ frame, flaw: null });
  }
}
