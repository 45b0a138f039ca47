/** Pinning runs, and showing them side by side. */
import { drawErrors, highestError } from "./chart.js";
import { button, iconButton, note } from "./controls.js";
import { html, render, svg } from "./dom.js";
import { percent } from "./format.js";
import { gaussianOutlines } from "./plot.js";
import { paintPoints } from "./points.js";
import { paintRegions } from "./regions.js";
import { palette } from "./theme.js";
import { Viewport } from "./viewport.js";

function card({ session, part }, id, pin) {
  const score = (kind, caption, error) =>
    html("p", { class: kind }, html("span", {}, caption), html("strong", {}, percent(error)));
  const open = () => {
    session.act("open_pin", { id });
    part("comparison").close();
  };
  // The second click of a double click may land on the card that has taken this one's place.
  const remove = ({ detail }) => detail < 2 && session.act("remove_pin", { id });
  return html(
    "article",
    { name: id },
    html(
      "header",
      {},
      html("h3", { title: pin.heading }, pin.heading),
      button("open", "Go back to it", open, { class: "quiet" }),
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
    note(pin.details),
  );
}

function paintCard(element, pin, dark, topError) {
  const picture = element.querySelector(".picture");
  const [field, points, overlay] = picture.children;
  const viewport = new Viewport(pin.view, picture.clientWidth, picture.clientHeight);
  const colors = palette(pin.colors, dark);
  paintRegions(field, viewport, pin.regions, colors);
  paintPoints(points, viewport, pin.points, colors);
  overlay.replaceChildren(...gaussianOutlines(pin.gaussians, viewport, colors));
  drawErrors(element.querySelector(".chart"), pin.curves, topError);
}

async function drawCards(app) {
  const { store, session, part } = app;
  const { doc, comparing } = store.state;
  const known = comparing && (await session.ask("cards"));
  if (doc !== store.state.doc || comparing !== store.state.comparing) return;
  const { lesson } = comparing ?? {};
  const ids = doc.pins
    .filter((it) => known?.[it.id] && (!lesson || it.of_lesson))
    .map((it) => it.id);
  if (!ids.length) return part("comparison").close();
  part("comparison-title").textContent = lesson?.title ?? "Pinned runs";
  part("conclusion").textContent =
    lesson?.conclusion ?? "Each run is shown as it was when you pinned it.";
  render(
    part("cards"),
    ids.map((id) => card(app, id, known[id])),
  );
  part("cards").style.setProperty("--columns", ids.length > 4 ? 3 : ids.length);
  if (!part("comparison").open) part("comparison").showModal();
  store.set({ cards: ids.map((id) => known[id]) });
}

function paintCards({ store, part }) {
  const { cards, dark } = store.state;
  if (!part("comparison").open) return;
  const top = Math.max(...cards.map((it) => highestError(it.curves)));
  for (const [i, it] of cards.entries()) paintCard(part("cards").children[i], it, dark, top);
}

export function mountComparison(app) {
  const { store, session, part } = app;
  part("pin").addEventListener("click", () => session.act("pin"));
  part("compare").addEventListener("click", () => store.set({ comparing: {} }));
  part("comparison").addEventListener("close", () => store.set({ comparing: null }));
  store.watch(["cards", "dark"], () => paintCards(app));
  new ResizeObserver(() => paintCards(app)).observe(part("cards"));
  store.watch(["doc", "comparing"], ({ doc }) => {
    part("compare").disabled = !doc.pins.length;
    part("pin-count").textContent = doc.pins.length || "";
    drawCards(app);
  });
}
