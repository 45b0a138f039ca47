/** Pinning runs, and showing them side by side. */
import { drawErrors, highestError } from "./chart.js";
import { button, iconButton, note } from "./controls.js";
import { byId, html, svg } from "./dom.js";
import { count, percent, title } from "./format.js";
import { gaussianOutlines } from "./plot.js";
import { paintPoints } from "./points.js";
import { paintRegions } from "./regions.js";
import { palette } from "./theme.js";
import { defaultLoss } from "./training-panel.js";
import { Viewport } from "./viewport.js";

function described({ settings, table, run, summary, title: given }, catalog) {
  const { classifier, shapes, drawn } = settings;
  const trainers = classifier.stages.map(({ name }) => title(catalog.trainers[name].title));
  const stages = classifier.stages.map((stage, i) => {
    const { loss = defaultLoss(stage, classifier.model, catalog), ...others } = stage.values;
    const values = Object.entries(others).map(
      ([name, value]) => `${name.replaceAll("_", " ")} ${value}`,
    );
    return `${trainers[i]} (${[title(loss), ...values].join(", ")})`;
  });
  const start = drawn && shapes.length ? "a drawing" : `seed ${classifier.seed}`;
  const training = run.step ? `${count(run.step)} steps of ${stages.join(", then ")}` : "Untrained";
  return {
    heading: given ?? `${title(classifier.model)}, ${trainers.join(", then ") || "untrained"}`,
    details: `${training}, from ${start}, on ${table.name}. ${summary}.`,
  };
}

function card(pin, store, session) {
  const { heading, details } = described(pin, store.state.catalog);
  const score = (kind, caption, error) =>
    html("p", { class: kind }, html("span", {}, caption), html("strong", {}, percent(error)));
  const open = async () => {
    await session.send(`pins/${pin.position}/open`);
    byId("comparison").close();
  };
  const remove = async () => {
    await session.send(`pins/${pin.position}/remove`);
    await showComparison(store, session);
  };
  return html(
    "article",
    {},
    html(
      "header",
      {},
      html("h3", {}, heading),
      button("open", "Use settings", open, { class: "quiet" }),
      iconButton("remove", "trash", "Remove this run", remove),
    ),
    html("div", { class: "picture" }, html("canvas"), html("canvas"), svg("svg")),
    html(
      "div",
      { class: "scores" },
      score("held-out", "Held-out error", pin.scores.held_out),
      score("training", "Training error", pin.scores.training),
    ),
    svg("svg", { class: "chart", role: "img", "aria-label": "Error against step" }),
    note(details),
  );
}

function paintCard(element, pin, dark, topError) {
  const picture = element.querySelector(".picture");
  const [field, points, overlay] = picture.children;
  const viewport = new Viewport(pin.view, picture.clientWidth, picture.clientHeight);
  const colors = palette(pin.table.colors, dark);
  paintRegions(field, viewport, pin.regions, colors);
  paintPoints(points, viewport, pin.points, colors);
  overlay.replaceChildren(...gaussianOutlines(pin.gaussians, viewport, colors));
  drawErrors(element.querySelector(".chart"), pin.curves, topError);
}

/** Show every pinned run, or only those of `lesson`. */
export async function showComparison(store, session, lesson) {
  const all = await session.fetch("pins");
  if (!all?.length) return byId("comparison").close();
  const pins = all
    .map((pin, position) => ({ ...pin, position }))
    .slice(lesson ? -lesson.runs.length : 0);
  const cards = pins.map((pin) => card(pin, store, session));
  byId("comparison-title").textContent = lesson?.title ?? "Pinned runs";
  byId("conclusion").textContent =
    lesson?.conclusion ?? "Each run is shown as it was when you pinned it.";
  byId("cards").replaceChildren(...cards);
  byId("cards").style.setProperty("--columns", cards.length > 4 ? 3 : cards.length);
  byId("comparison").showModal();
  const top = Math.max(...pins.map((pin) => highestError(pin.curves)));
  for (const [i, pin] of pins.entries()) paintCard(cards[i], pin, store.state.dark, top);
}

/** A pinned run's card shows all the data, even if the plot is zoomed in. */
export function pinRun(store, session, title, patch) {
  const { view } = Viewport.around(store.state.doc.home, 4, 3);
  return session.send("pins", { view, title }, patch);
}

export function mountComparison(store, session) {
  byId("pin").addEventListener("click", () => pinRun(store, session));
  byId("compare").addEventListener("click", () => showComparison(store, session));
  store.watch(["doc"], ({ doc }) => {
    byId("compare").disabled = !doc.pins;
    byId("pin-count").textContent = doc.pins || "";
  });
}
