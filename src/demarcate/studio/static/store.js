/** The page's state. Each part of the page watches the keys that it shows. */
export class Store {
  #watchers = [];

  constructor(state) {
    this.state = state;
  }

  set(patch) {
    const changed = Object.keys(patch).filter((key) => patch[key] !== this.state[key]);
    this.state = { ...this.state, ...patch };
    for (const { keys, react } of this.#watchers) {
      if (keys.some((key) => changed.includes(key))) react(this.state);
    }
  }

  /** Call `react` now, and again whenever one of `keys` changes. */
  watch(keys, react) {
    this.#watchers.push({ keys, react });
    react(this.state);
  }

  /** Resolve once `holds` is true of the state. Only a change of `keys` can make it so. */
  until(keys, holds) {
    return new Promise((resolve) => {
      const react = (state) => {
        if (!holds(state)) return;
        this.#watchers = this.#watchers.filter((watcher) => watcher.react !== react);
        resolve(state);
      };
      this.watch(keys, react);
    });
  }
}
