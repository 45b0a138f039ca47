/** Play, step, reset, the speed, and the run's progress. */
import { byId } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

const ENDINGS = { converged: "converged", cooled: "cooled", early_stopping: "stopped early" };

function statusText({ frame, doc, busy, playing }) {
  if (busy) return "working…";
  if (!frame || frame.run.problem) return "";
  const { run } = frame;
  const stages = doc.settings.classifier.stages.length;
  if (!run.steps) return "nothing to train";
  if (run.finished) return ENDINGS[run.stop_reason] ?? "finished";
  const stage = stages > 1 ? `, stage ${run.stage + 1}` : "";
  return `of ${count(run.steps)}${stage}${playing || !run.step ? "" : ", paused"}`;
}

export function mountPlayback(store, player) {
  byId("play").addEventListener("click", () => player.toggle());
  byId("step").addEventListener("click", () => player.step());
  byId("reset").addEventListener("click", () => player.reset());
  store.watch(["playing"], ({ playing }) => {
    byId("play").replaceChildren(icon(playing ? "pause" : "play"), playing ? "Pause" : "Train");
  });

  byId("speed").addEventListener("change", ({ target }) =>
    store.set({ speed: Number(target.value) }),
  );
  store.watch(["frame", "busy", "playing"], (state) => {
    const { step = 0, steps = 0, finished, problem } = state.frame?.run ?? {};
    byId("step-count").textContent = `Step ${count(step)}`;
    byId("run-state").textContent = statusText(state);
    byId("progress").value = step && (finished && !problem ? 1 : step / steps);
  });
}
