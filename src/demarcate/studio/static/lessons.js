/** Plays a lesson: each of its runs in turn, pinned as it ends, and then the comparison. */
import { button, iconButton } from "./controls.js";
import { html, renderIf } from "./dom.js";
import { newId } from "./session.js";

const PAUSE_MS = 1200;

const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS));

/** Any edit ends the lesson: this page's by clearing `lesson`, and another's by its revision. */
async function play({ store, session, drawing }, number) {
  const outline = store.state.catalog.lessons[number];
  const group = newId();
  drawing.cancel();
  store.set({ tool: "move" });
  for (const [run, { title }] of outline.runs.entries()) {
    const lesson = { number, run, group };
    const act = async (name, details) => {
      const answered = session.act(name, { ...details, group });
      store.set({ lesson });
      if ((await answered).refusal) store.set({ lesson: null });
      return store.state.doc.revision;
    };
    session.act("pause");
    const revision = await act("start_lesson", { lesson: number, run });
    const left = () => {
      const { lesson: now, doc } = store.state;
      if (now === lesson && doc.revision !== revision) store.set({ lesson: null });
      return store.state.lesson !== lesson;
    };
    await pause();
    if (left()) return;
    await act("play");
    const isDone = ({ settled, frame }) => left() || (settled && frame.run.finished);
    do {
      await store.until(["frame", "settled", "lesson", "doc"], isDone);
      await pause();
    } while (!isDone(store.state)); // The run may have been reset meanwhile.
    if (left()) return;
    await act("pin", { lesson_title: title });
    if (store.state.lesson !== lesson) return;
  }
  store.set({ lesson: null, comparing: { lesson: outline } });
}

function caption(store, { number, run }) {
  const { runs } = store.state.catalog.lessons[number];
  return [
    html("b", {}, `${run + 1} of ${runs.length}`),
    html("p", {}, html("strong", {}, runs[run].title), " ", runs[run].caption),
    iconButton("leave", "close", "Leave the lesson", () => store.set({ lesson: null })),
  ];
}

export function mountLessons(app) {
  const { store, part } = app;
  const buttons = store.state.catalog.lessons.map(({ title }, number) =>
    button(`lesson-${number}`, title, () => play(app, number), { class: "pill" }),
  );
  part("lessons").append(...buttons);
  store.watch(["lesson"], ({ lesson }) => {
    for (const [i, it] of buttons.entries()) it.ariaPressed = String(i === lesson?.number);
    renderIf(part("lesson"), lesson && caption(store, lesson));
  });
}
