/** Play, step, reset, the speed, and the run's progress. */
import { render } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

const ENDINGS = { converged: "converged", cooled: "cooled", early_stopping: "stopped early" };
const BUSY_AFTER_MS = 700;

/** Whether training goes on once the pending actions are answered. */
export function willPlay({ pending, playing }) {
  const last = pending.findLast(({ name }) => ["play", "pause", "step", "reset"].includes(name));
  return last ? last.name === "play" : playing;
}

function statusText({ frame, doc, playing }) {
  if (!frame || frame.run.problem) return "";
  const { run } = frame;
  if (!run.steps) return "nothing to train";
  if (run.finished) return ENDINGS[run.stop_reason] ?? "finished";
  const paused = playing || !run.step ? "" : ", paused";
  if (doc.classifier.model === "auto") return playing || run.step ? `of the search${paused}` : "";
  const stage = doc.classifier.stages.length > 1 ? `, stage ${run.stage + 1}` : "";
  return `of ${count(run.steps)}${stage}${paused}`;
}

function mountStatus({ store, part }) {
  let timer;
  const keys = ["frame", "playing", "stepping", "settled"];
  store.watch(keys, (state) => {
    const { step = 0, steps = 0, finished, problem } = state.frame?.run ?? {};
    part("step-count").textContent = `Step ${count(step)}`;
    part("run-state").textContent = statusText(state);
    part("progress").value = step && (finished && !problem ? 1 : step / steps);
    const isBehind = !state.settled && !state.frame?.draft;
    part("errors").parentElement.ariaBusy = isBehind;
    clearTimeout(timer);
    if (isBehind || state.playing || state.stepping) {
      timer = setTimeout(() => render(part("run-state"), "working…"), BUSY_AFTER_MS);
    }
  });
}

export function mountPlayback(app) {
  const { store, session, drawing, part } = app;
  const train = (action) => {
    const run = store.state.frame?.run;
    const { settled, doc } = store.state;
    if (run?.is_idle && settled && !doc.shapes.length) return session.say(run.problem);
    drawing.cancel();
    session.act(action);
  };
  part("play").addEventListener("click", () =>
    willPlay(store.state) ? session.act("pause") : train("play"),
  );
  part("step").addEventListener("click", () => train("step"));
  part("reset").addEventListener("click", () => session.act("reset"));
  store.watch(["playing", "pending"], (state) => {
    const playing = willPlay(state);
    render(part("play"), icon(playing ? "pause" : "play"), playing ? "Pause" : "Train");
  });
  part("speed").addEventListener("change", ({ target }) =>
    session.act("set_speed", { speed: Number(target.value) }),
  );
  session.watchDocument(["speed"], ({ speed }) => {
    part("speed").value = speed;
  });
  mountStatus(app);
  store
    .until(["frame"], ({ frame }) => frame)
    .then(({ frame, untouched, pending, draft }) => {
      const isWelcome = untouched && !matchMedia("(prefers-reduced-motion: reduce)").matches;
      if (isWelcome && !frame.run.finished && !pending.length && !draft) session.act("play");
    });
}
