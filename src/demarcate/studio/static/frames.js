/** Requests a frame, the rows and the batches' reviews whenever those on the page are out of date. */

function followFrames({ store, session }, shown) {
  let running = false;
  let unpainted = null;
  const paint = (answer, draft) => {
    unpainted = null;
    if (!answer || answer.version < store.state.version) return;
    const { frame, invalid = null, ...state } = answer;
    const isCounted = frame?.counts && shown.counted !== state.doc.revision;
    const counts = isCounted && { counts: frame.counts, unadapted: frame.unadapted };
    if (isCounted) shown.counted = state.doc.revision;
    const drawn = frame && { frame: { ...frame, version: state.version, draft }, ...counts };
    session.adopt(state, { ...drawn, invalid });
  };
  const isDue = ({ version, heard, viewport, draft, simplified, playing, stepping, pending }) =>
    !pending.length &&
    (shown.version < Math.max(version, heard) ||
      shown.viewport !== viewport ||
      shown.draft !== draft ||
      shown.simplified !== simplified ||
      ((playing || stepping) && !draft));
  const keys = [
    "version",
    "heard",
    "viewport",
    "draft",
    "simplified",
    "playing",
    "stepping",
    "pending",
  ];
  store.watch(keys, async () => {
    if (running) return;
    running = true;
    try {
      while (isDue(store.state)) {
        const { viewport, draft, simplified, version, heard } = store.state;
        const wanted = { viewport, draft, simplified };
        const isSame = Object.keys(wanted).every((key) => shown[key] === wanted[key]);
        const has = isSame ? shown.version : null;
        const answer = await session.ask("frame", { box: viewport.view, draft, simplified, has });
        Object.assign(shown, { version: answer?.version ?? Math.max(version, heard) });
        Object.assign(shown, wanted);
        if (!answer) break;
        if (answer.version === has) continue;
        if (!answer.playing) paint(answer, draft);
        else {
          // Painting later lets the server work on the next frame meanwhile.
          unpainted = answer;
          requestAnimationFrame(() => paint(unpainted, draft));
        }
      }
    } finally {
      running = false;
    }
  });
}

function followPoints({ store, session }) {
  let asked;
  store.watch(["points_key"], async ({ points_key: key, doc }) => {
    if (key === asked || key === store.state.points?.key) return;
    asked = key;
    const content = await session.request("points", { key });
    if (asked === key) asked = null;
    // A refusal means that a later document is on its way.
    if (content.refusal || key !== store.state.points_key) return;
    store.set({ points: { key, values: new Float64Array(content), colors: doc.colors } });
  });
}

/** A review may take adapting, so one is asked for at a time, and only while nothing else moves. */
function followReviews({ store, session }) {
  let running = false;
  const wanted = ({ doc, reviews, settled, playing, draft }) => {
    const lacking = doc.batches.filter(({ review_key }) => !reviews[review_key]);
    if (settled && !playing && !draft)
      return lacking.find(({ id }) => id === doc.batch) ?? lacking[0];
  };
  store.watch(["settled", "playing", "draft"], async () => {
    if (running) return;
    running = true;
    for (let batch = wanted(store.state); batch; batch = wanted(store.state)) {
      const key = batch.review_key;
      const { refusal, ...review } = await session.request("review", { key });
      // The batch has changed meanwhile, and a later document is on its way.
      if (refusal) break;
      store.set({ reviews: { ...store.state.reviews, [key]: review } });
    }
    running = false;
  });
}

export function mountFrames(app) {
  const { store, root } = app;
  followFrames(app, { version: -1 });
  followPoints(app);
  followReviews(app);
  store.watch(["version", "heard", "frame", "points", "pending"], (state) => {
    const { version, heard, frame, points, pending, points_key } = state;
    const isLatest = frame?.version === version && version >= heard && !frame.draft;
    const settled = isLatest && points?.key === points_key && !pending.length;
    root.dataset.version = settled ? version : "";
    store.set({ settled });
  });
}
