/** Sends the page's actions to the server in order, and puts the state that returns in the store. */

/** Actions that change no work, so that they end no lesson and leave a notice standing. */
const PLAYBACK = ["play", "pause", "step", "reset", "set_speed", "dismiss"];

export const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

export class Session {
  #store;
  #transport;
  #page = newId();
  #sent = 0;
  #queue = Promise.resolve();

  constructor(store, transport) {
    this.#store = store;
    this.#transport = transport;
  }

  async connect() {
    this.#transport.listen((version) =>
      this.#store.set(version === null ? { away: true } : { away: false, heard: version }),
    );
    this.#store.set({ catalog: await this.request("catalog") });
    this.adopt(await this.request("frame"));
  }

  /** Resolve to the server's answer. If the server is away, ask again once it is back. */
  async request(name, body = {}, content = undefined) {
    for (;;) {
      const answer = await this.#transport.request(name, body, content);
      if (answer) return answer;
      this.#store.set({ away: true });
      await this.#store.until(["away"], ({ away }) => !away);
    }
  }

  /** Like `request`, but show a refusal and resolve to undefined. */
  async ask(name, body) {
    const answer = await this.request(name, body);
    if (!answer.refusal) return answer;
    this.say(answer.refusal);
  }

  /**
   * Send an action after those before it, and resolve to the answer. It may have a `refusal`.
   * Actions with the same `group` among their details are undone together.
   */
  act(name, details = {}, content = undefined) {
    const isEdit = !PLAYBACK.includes(name);
    const action = {
      name,
      group: isEdit ? undefined : this.#store.state.lesson?.group,
      ...details,
    };
    const body = { page: this.#page, number: this.#sent++, action };
    const pending = [...this.#store.state.pending, action];
    this.#store.set({ pending, ...(isEdit && { notice: null, lesson: null }) });
    const answered = this.#queue.then(async () => {
      const { refusal, choices, options, notes, ...state } = await this.request(
        "act",
        body,
        content,
      );
      this.adopt(state, { pending: this.#store.state.pending.filter((it) => it !== action) });
      if (refusal || notes?.length) this.say(refusal ?? notes.join(" "));
      return { refusal, choices, options };
    });
    this.#queue = answered.catch(reportError);
    return answered;
  }

  say(text) {
    this.#store.set({ notice: { text } });
  }

  /** Store the server's state together with `patch`, unless a later one has overtaken it. */
  adopt(state, patch = {}) {
    const known = this.#store.state;
    if (!(state.version >= known.version)) return this.#store.set(patch);
    const doc = state.doc.revision === known.doc?.revision ? known.doc : state.doc;
    this.#store.set({ ...state, doc, ...patch });
  }

  /** Like `store.watch` on the document, but not while the controls are ahead of it. */
  watchDocument(keys, react) {
    this.#store.watch(["doc", "pending", ...keys], (state) => state.pending.length || react(state));
  }
}
