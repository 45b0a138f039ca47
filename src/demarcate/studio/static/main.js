/** Starts the page. The parts know each other only through the store. */
import { mountChrome } from "./chrome.js";
import { mountComparison } from "./comparison.js";
import { mountConfusion } from "./confusion.js";
import { mountDataPanel } from "./data-panel.js";
import { Drawing } from "./drawing.js";
import { mountInsides } from "./insides.js";
import { mountKeyboard } from "./keyboard.js";
import { mountLessons } from "./lessons.js";
import { mountModelPanel } from "./model-panel.js";
import { mountOverlay } from "./overlay.js";
import { mountPen } from "./pen.js";
import { Player } from "./player.js";
import { mountScores } from "./scores.js";
import { Session } from "./session.js";
import { mountStage } from "./stage.js";
import { Store } from "./store.js";
import { mountTakeaway } from "./takeaway.js";
import { mountTheme } from "./theme.js";
import { mountToolbar } from "./toolbar.js";
import { mountTrainingPanel } from "./training-panel.js";
import { mountTransport } from "./transport.js";

const store = new Store({
  // From the server.
  catalog: null, // the samples, trainers and lessons
  doc: null, // the table's description and the settings
  points: null, // the rows on the stage
  frame: null, // the run's latest pictures and figures
  flaw: null, // why the draft is not a valid drawing
  // The stage.
  viewport: null,
  fitted: null, // the viewport that shows all the data
  dense: false, // whether the rows are shown as a density
  unit: null, // a hidden unit's picture, shown in place of the regions
  // The pen.
  tool: "move",
  label: undefined, // the class to draw with
  selected: null, // the chosen shape's position
  draft: null, // the shapes during a drag
  corners: [], // of the polygon that is being drawn
  wet: [], // points painted but not yet sent, in pixels
  // The rest.
  playing: false,
  speed: 0, // steps a second; 0 to start slowly and gather pace
  lesson: null,
  busy: false,
  notice: null,
  dark: false,
});
const session = new Session(store);
mountTheme(store);
mountChrome(store);

store.set({ catalog: await session.fetch("catalog") });
if (store.state.catalog && (await session.refresh())) {
  const drawing = new Drawing(store, session);
  mountToolbar(store, session, drawing);
  mountStage(store);
  mountOverlay(store, drawing);
  mountPen(store, drawing);
  mountKeyboard(store, drawing);
  for (const mount of [
    mountDataPanel,
    mountModelPanel,
    mountTrainingPanel,
    mountScores,
    mountConfusion,
    mountInsides,
    mountComparison,
    mountLessons,
    mountTakeaway,
  ]) {
    mount(store, session);
  }
  addEventListener("focus", () => session.refresh());
  document.documentElement.addEventListener("pointerenter", () => session.refresh());
  const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  store.set({ playing: store.state.doc.untouched && !calm });
  mountTransport(store, new Player(store, session));
}
