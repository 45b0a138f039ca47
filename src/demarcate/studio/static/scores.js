/** The errors, their curves, and what the trainer reports: loss, temperature and so on. */
import { drawErrors, drawSparkline } from "./chart.js";
import { note } from "./controls.js";
import { html, svg } from "./dom.js";
import { figure, percent, title } from "./format.js";

const GAUGES = { loss: figure, validation_loss: figure, temperature: figure, acceptance: percent };

/** Each training stage can have a different loss, so only the current stage is charted. */
function drawGauges(part, { run, scores }) {
  const stage = run.curves.filter((it) => it.stage === run.stage && it.step > 0);
  const gauges = Object.entries(GAUGES)
    .filter(([key]) => key === "loss" || key in (stage.at(-1) ?? {}))
    .map(([key, format]) => {
      const chart = svg("svg", { class: "chart", "aria-hidden": "true" });
      const value = html("strong", {}, stage.length ? format(stage.at(-1)[key]) : "–");
      return {
        key,
        chart,
        row: html("p", { class: "gauge" }, html("span", {}, title(key)), chart, value),
      };
    });
  const remarks = [
    ...run.notes,
    ...(scores?.sampled ? ["Errors on a sample, until you pause."] : []),
  ];
  part("gauges").replaceChildren(...gauges.map(({ row }) => row), ...remarks.map(note));
  for (const { key, chart } of stage.length ? gauges : []) drawSparkline(chart, stage, key);
}

export function mountScores({ store, part }) {
  store.watch(["frame"], ({ frame }) => {
    part("errors").hidden = Boolean(
      frame?.batch || frame?.run.is_idle || (frame?.scores?.training === null && !frame.run.step),
    );
    // Without labels there are no errors, but training still has a loss.
    part("error-figures").hidden = frame?.scores?.training === null;
    drawErrors(part("error-chart"), frame?.run.curves ?? []);
    part("held-out-error").textContent = percent(frame?.scores?.held_out);
    part("training-error").textContent = percent(frame?.scores?.training);
    if (frame) drawGauges(part, frame);
  });
}
