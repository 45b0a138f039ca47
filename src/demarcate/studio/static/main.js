/** Starts the page. Its parts communicate only through the store. */

import { mountComparison } from "./comparison.js";
import { mountConfusion } from "./confusion.js";
import { mountDataPanel } from "./data-panel.js";
import { mountDownloads } from "./downloads.js";
import { Drawing } from "./drawing.js";
import { mountInternals } from "./internals.js";
import { mountKeyboard } from "./keyboard.js";
import { mountLessons } from "./lessons.js";
import { mountModelPanel } from "./model-panel.js";
import { mountOverlay } from "./overlay.js";
import { mountPage } from "./page.js";
import { mountPlayback } from "./playback.js";
import { Player } from "./player.js";
import { mountPlot } from "./plot.js";
import { mountPointer } from "./pointer.js";
import { mountScores } from "./scores.js";
import { Session } from "./session.js";
import { Store } from "./store.js";
import { mountTheme } from "./theme.js";
import { mountToolbar } from "./toolbar.js";
import { mountTrainingPanel } from "./training-panel.js";

const store = new Store({
  // From the server.
  catalog: null, // the samples, models, starts, trainers and lessons
  doc: null, // the table's description and the settings
  points: null, // the rows on the plot
  frame: null, // the run's latest regions, errors and curves
  invalid: null, // why the draft is not a valid drawing
  // The plot.
  viewport: null,
  fitted: null, // the viewport that shows all the data
  dense: false, // whether the rows are shown as a density
  unit: null, // a hidden unit's picture, shown in place of the regions
  // Drawing.
  tool: "move",
  label: undefined, // the class to draw with
  selected: null, // the selected shape's index
  draft: null, // the shapes during a drag
  corners: [], // of the polygon that is being drawn
  unsent: [], // points painted but not yet sent, in pixels
  // The rest.
  playing: false,
  speed: 0, // steps a second; 0 to start slowly and speed up
  lesson: null,
  busy: false,
  notice: null,
  dark: false,
});
const session = new Session(store);
mountTheme(store);
mountPage(store);

store.set({ catalog: await session.fetch("catalog") });
if (store.state.catalog && (await session.refresh())) {
  const drawing = new Drawing(store, session);
  mountToolbar(store, session, drawing);
  mountPlot(store);
  mountOverlay(store, drawing);
  mountPointer(store, drawing);
  mountKeyboard(store, drawing);
  for (const mount of [
    mountDataPanel,
    mountModelPanel,
    mountTrainingPanel,
    mountScores,
    mountConfusion,
    mountInternals,
    mountComparison,
    mountLessons,
    mountDownloads,
  ]) {
    mount(store, session);
  }
  addEventListener("focus", () => session.refresh());
  document.documentElement.addEventListener("pointerenter", () => session.refresh());
  const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
  store.set({ playing: store.state.doc.untouched && !reducedMotion });
  mountPlayback(store, new Player(store, session));
}
