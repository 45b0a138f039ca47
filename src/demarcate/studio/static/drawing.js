/** The shapes as the user sees them, and the actions on them from the pointer or the keyboard. */
import { willPlay } from "./playback.js";
import { newId } from "./session.js";
import {
  inData,
  isDrawable,
  onScreen,
  quadrantCorner,
  turnedToward,
  withHandle,
} from "./shapes.js";

/** What an action will do to the shapes. The page shows that until the server has answered. */
function foreseen(shapes, action) {
  const known = (id) => shapes.some((it) => it.id === id);
  const change = (alter) => shapes.map((it) => ({ ...it, ...alter(it) }));
  switch (action?.name) {
    case "add_shapes": {
      const added = action.shapes.filter(({ id }) => !known(id));
      return [...shapes, ...added.map((it) => ({ ...it, parent: action.within }))];
    }
    case "move_shapes":
      return change((it) => {
        const other = action.shapes.find(({ id }) => id === it.id);
        return other && { ...other, label: it.label, covariance: undefined };
      });
    case "set_shape":
      return change((it) => it.id === action.id && { [action.key]: action.value });
    case "remove_shape":
      return shapes.filter(({ id }) => id !== action.id);
    default:
      return shapes;
  }
}

export class Drawing {
  #store;
  #session;
  /** The angle in which each ellipse was last drawn on this page, by its id. */
  #angles = new Map();
  #stem;

  constructor(store, session) {
    this.#store = store;
    this.#session = session;
    let plane;
    store.watch(["doc"], ({ doc }) => {
      const shown = JSON.stringify([doc.source, doc.shown, doc.within, doc.batch]);
      if (shown !== plane) store.set({ draft: null, corners: [], unsent: [] });
      plane = shown;
      // A shape that is out of sight must not stay at the mercy of the Delete key.
      if (!this.selected || (isDrawable(this.selected) && !this.#isInView(this.selected))) {
        store.set({ selected: null });
      }
    });
  }

  get shapes() {
    const { doc, pending, draft } = this.#store.state;
    return [...pending, draft].reduce(foreseen, doc.shapes);
  }

  get selected() {
    return this.shapes.find(({ id }) => id === this.#store.state.selected);
  }

  /** The shapes on the plot, in pixels. */
  get visible() {
    const { viewport } = this.#store.state;
    return this.shapes
      .filter((it) => this.#isInView(it))
      .map((it) => onScreen(it, this.#axes, viewport))
      .map((it) =>
        it.kind === "ellipse" ? turnedToward(it, this.#angles.get(it.id) ?? it.angle) : it,
      );
  }

  get #axes() {
    return this.#store.state.doc.shown.map(({ name }) => name);
  }

  #isInView(shape) {
    const isOnAxes = isDrawable(shape) && shape.features.every((name) => this.#axes.includes(name));
    return isOnAxes && shape.parent === this.#store.state.doc.within;
  }

  shown(id) {
    return this.visible.find((it) => it.id === id);
  }

  /** The locked shape that keeps a shown one where it is: itself, or a quadrant at its corner. */
  lockOn(shape) {
    return [shape, ...this.#otherQuadrants(shape)].find(({ locked }) => locked);
  }

  #otherQuadrants(shape) {
    const corner = quadrantCorner(shape);
    if (!corner) return [];
    return this.visible.filter(
      (it) => it.id !== shape.id && `${quadrantCorner(it)}` === `${corner}`,
    );
  }

  /** Preview new shapes of the chosen class, given in pixels. They replace those of this `stem`. */
  previewNew(stem, geometries) {
    const { label, doc } = this.#store.state;
    const shape = (it, i) => ({ id: `${stem}-${i}`, label, features: this.#axes, ...it });
    this.#preview({ name: "add_shapes", within: doc.within }, geometries.map(shape));
  }

  /** Preview `shape` in a new place. The other quadrants of a quadrant go with it. */
  previewMove(shape) {
    const { draft, doc } = this.#store.state;
    const before = this.shown(shape.id);
    if (!before) return;
    const others = this.#otherQuadrants(before);
    const isNew = draft?.name === "add_shapes" && draft.shapes.some(({ id }) => id === shape.id);
    const action = isNew ? draft : { name: "move_shapes", batch: doc.batch };
    this.#preview(action, [...others.map((it) => withHandle(it, 0, quadrantCorner(shape))), shape]);
  }

  #preview(action, shapes) {
    const { viewport, draft } = this.#store.state;
    if (!draft && willPlay(this.#store.state)) this.#session.act("pause");
    for (const { id, angle } of shapes) this.#angles.set(id, angle);
    const drawn = shapes.map((shape) => inData(shape, viewport));
    this.#store.set({ draft: { ...action, shapes: drawn }, selected: shapes.at(-1).id });
  }

  /** Send the draft. If it is refused, as when a polygon crosses itself, it stays to be corrected. */
  async commit() {
    const { draft, doc } = this.#store.state;
    if (!draft) return;
    const { name, ...details } = draft;
    const answered = this.#session.act(name, { ...details, batch: doc.batch });
    this.#store.set({ draft: null });
    const { refusal } = await answered;
    const now = this.#store.state;
    if (refusal && !now.draft && !now.pending.length && now.doc.revision === doc.revision) {
      this.#store.set({ draft, selected: draft.shapes[0].id, tool: "move" });
    }
  }

  cancel() {
    this.#store.set({ draft: null, corners: [], selected: null });
  }

  /** Add a corner to the polygon that is being drawn, or without a `point` take the last one back. */
  setCorner(point) {
    const { corners, viewport } = this.#store.state;
    this.#store.set({
      corners: point ? [...corners, viewport.toData(point)] : corners.slice(0, -1),
    });
    if (corners.length === 0) this.#stem = newId();
    if (this.#store.state.corners.length) this.previewPolygon();
    else this.cancel();
  }

  /** Preview the polygon of the corners so far, and of some `more` in pixels. */
  previewPolygon(...more) {
    const { corners, viewport } = this.#store.state;
    const points = [...corners.map((corner) => viewport.toScreen(corner)), ...more];
    this.previewNew(this.#stem, [{ kind: "polygon", points }]);
  }

  closePolygon() {
    if (this.#store.state.corners.length < 3) return;
    this.previewPolygon();
    this.#store.set({ corners: [] });
    this.commit();
  }

  removeCorner(id, corner) {
    const shape = this.shown(id);
    if (shape.points.length <= 3) return this.#session.say("A polygon needs three corners.");
    this.previewMove({ ...shape, points: shape.points.toSpliced(corner, 1) });
    this.commit();
  }

  /** Undo or redo. What is not yet finished is undone first. */
  travel(direction) {
    const { corners, draft } = this.#store.state;
    if (direction === "undo" && corners.length) return this.setCorner();
    this.#store.set({ draft: null, corners: [] });
    if (direction === "redo" || !draft) this.#session.act(direction);
  }

  /** Set the selected shape's "label", or whether it is "locked". */
  set(key, value) {
    const { selected, draft } = this.#store.state;
    if (this.selected && !draft) this.#session.act("set_shape", { id: selected, key, value });
  }

  toggleLock() {
    this.set("locked", !this.selected?.locked);
  }

  flip() {
    const line = this.shown(this.#store.state.selected);
    this.previewMove({ ...line, points: line.points.toReversed() });
    this.commit();
  }

  remove() {
    const { selected: id, draft } = this.#store.state;
    if (!this.selected) return;
    this.cancel();
    if (draft?.name !== "add_shapes") this.#session.act("remove_shape", { id });
  }

  /** Paint with the chosen class at `pixels`. */
  async paint(pixels) {
    const { viewport, label, doc } = this.#store.state;
    const places = pixels.map((point) => viewport.toData(point));
    await this.#session.act("paint", { label, features: this.#axes, places, batch: doc.batch });
    await this.#store.until(["settled"], ({ settled }) => settled);
    if (this.#store.state.unsent === pixels) this.#store.set({ unsent: [] });
  }
}
