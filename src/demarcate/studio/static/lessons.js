/** Plays a lesson: each of its runs in turn, pinned as it ends, and then the comparison. */
import { pinRun, showComparison } from "./comparison.js";
import { button, iconButton } from "./controls.js";
import { byId, html, render } from "./dom.js";
import { NO_DRAFT } from "./session.js";

const PAUSE_MS = 1200;

const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS));

/** Any change that the user makes clears `lesson` in the store, and so ends the lesson. */
async function play(store, session, number) {
  const outline = store.state.catalog.lessons[number];
  store.set({ playing: false, tool: "move" });
  for (const [run, { title }] of outline.runs.entries()) {
    const lesson = { number, run };
    const left = () => store.state.lesson !== lesson;
    const scene = { lesson, frame: null, ...NO_DRAFT };
    await session.send(`lessons/${number}/${run}`, {}, scene);
    await pause();
    if (left()) return;
    store.set({ playing: true });
    await store.until(["frame", "lesson"], ({ frame }) => left() || frame?.run.finished);
    await pause();
    if (left()) return;
    await pinRun(store, session, title, { lesson });
    if (left()) return;
  }
  store.set({ lesson: null });
  await showComparison(store, session, outline);
}

function caption(store, { number, run }) {
  const { runs } = store.state.catalog.lessons[number];
  return [
    html("b", {}, `${run + 1} of ${runs.length}`),
    html("p", {}, html("strong", {}, runs[run].title), " ", runs[run].caption),
    iconButton("leave", "close", "Leave the lesson", () => store.set({ lesson: null })),
  ];
}

export function mountLessons(store, session) {
  const buttons = store.state.catalog.lessons.map(({ title }, number) =>
    button(`lesson-${number}`, title, () => play(store, session, number), { class: "pill" }),
  );
  byId("lessons").append(...buttons);
  store.watch(["lesson"], ({ lesson }) => {
    for (const [number, it] of buttons.entries())
      it.ariaPressed = String(number === lesson?.number);
    byId("lesson").hidden = !lesson;
    if (lesson) render(byId("lesson"), caption(store, lesson));
  });
}
