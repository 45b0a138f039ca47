/** Starts a studio in one element. Its parts communicate only through the store. */

import { mountBatches } from "./batches.js";
import { mountClasses } from "./classes.js";
import { mountComparison } from "./comparison.js";
import { mountConfusion } from "./confusion.js";
import { mountDataPanel } from "./data-panel.js";
import { mountDownloads } from "./downloads.js";
import { Drawing } from "./drawing.js";
import { mountFindings } from "./findings.js";
import { mountFrames } from "./frames.js";
import { mountInternals } from "./internals.js";
import { mountKeyboard } from "./keyboard.js";
import { mountLabelling } from "./labelling.js";
import { mountLessons } from "./lessons.js";
import { mountModelPanel } from "./model-panel.js";
import { mountOpening } from "./opening.js";
import { mountOverlay } from "./overlay.js";
import { mountPage } from "./page.js";
import { mountPlayback } from "./playback.js";
import { mountPlot } from "./plot.js";
import { mountPointer } from "./pointer.js";
import { mountRules } from "./rules.js";
import { mountScores } from "./scores.js";
import { Session } from "./session.js";
import { mountShapeList } from "./shape-list.js";
import { Store } from "./store.js";
import { mountTheme } from "./theme.js";
import { mountToolbar } from "./toolbar.js";
import { mountTrainingPanel } from "./training-panel.js";

const firstState = () => ({
  // The server's state, at one version. See `Workspace._seen` for its other keys.
  version: -1,
  doc: null, // the description of the document
  playing: false,
  // What belongs to that state.
  catalog: null, // the samples, models, starts, trainers and lessons
  frame: null, // the run's regions, errors and curves
  counts: null, // the rows in each shape
  unadapted: null, // the same before adapting, in a batch whose shapes are its own
  reviews: {}, // what to check in a batch, by its review_key
  points: null, // the rows on the plot
  // The way to the server.
  pending: [], // actions that it has not yet answered
  heard: -1, // the latest version that it has announced
  away: false,
  settled: false, // whether all that the page shows is of the latest version
  // This page's own.
  viewport: null,
  fitted: null, // the viewport that shows all the data
  dense: false, // whether the rows are shown as a density
  unit: null, // a hidden unit's picture, shown in place of the regions
  tool: "move",
  label: undefined, // the class to draw with, or null for none
  selected: null, // the selected shape's id
  draft: null, // the action on shapes that a drag is preparing
  invalid: null, // why the draft is not a valid drawing
  corners: [], // of the polygon that is being drawn
  unsent: [], // points painted but not yet sent, in pixels
  labelling: false, // whether the labels' panel is open although there are none
  simplified: null, // the most cuts to show in place of the model, or 0 for the fewest that do
  lesson: null, // the lesson and the run that this page is playing
  comparing: null, // while the pinned runs are shown: {}, or a lesson whose runs they are
  cards: [], // of the runs that are compared
  notice: null,
  dark: false,
});

const PARTS = [
  mountScores, // It measures its chart, which costs a layout once another part has drawn.
  mountToolbar,
  mountClasses,
  mountPlot,
  mountFrames, // The server works on a frame while the parts below draw.
  mountOverlay,
  mountPointer,
  mountKeyboard,
  mountOpening,
  mountDataPanel,
  mountModelPanel,
  mountTrainingPanel,
  mountPlayback,
  mountLabelling,
  mountBatches,
  mountRules,
  mountShapeList,
  mountFindings,
  mountConfusion,
  mountInternals,
  mountComparison,
  mountLessons,
  mountDownloads,
];

/**
 * `root` holds the elements of index.html's body, and hears the keys. In a shadow root, with the
 * three style sheets, a studio shares nothing with its page. See transport.js for `transport`.
 */
export async function mountStudio(root, transport, darkQuery = undefined) {
  const store = new Store(firstState());
  const session = new Session(store, transport);
  const app = { root, store, session, part: (id) => root.querySelector(`#${id}`) };
  mountTheme(app, darkQuery);
  mountPage(app, transport.absence);
  await session.connect();
  app.drawing = new Drawing(store, session);
  for (const mount of PARTS) mount(app);
}
