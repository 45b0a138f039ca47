/** The downloads, and the Python script and the command that repeat the run. */
import { button } from "./controls.js";
import { byId, html } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

const FILES = [
  ["model.json", "Model", "For demarcate predict, export and load"],
  ["sketch.json", "Sketch", "The drawing, to start other fits from"],
  ["predictions.csv", "Predictions", "Every row, with its probabilities"],
  ["figure.png", "Figure", "The regions beside the loss"],
  ["figure.svg", "Vector figure", "The same, for print"],
];

async function download(session, name) {
  const content = await session.fetch(`downloads/${name}`, undefined, "blob");
  if (!content) return;
  const href = URL.createObjectURL(content);
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function listing(name, caption, text) {
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  const header = html(
    "header",
    {},
    html("h4", {}, caption),
    button(`copy-${name}`, "Copy", copy, { class: "quiet" }),
  );
  return html("div", { class: "listing" }, header, html("pre", { id: name }, text));
}

async function show(store, session) {
  store.set({ playing: false });
  const repeat = await session.fetch("repeat");
  if (!repeat) return;
  const { doc, frame } = store.state;
  const tile = ([name, caption, about]) => {
    const content = [html("strong", {}, icon("download"), caption), html("span", {}, about)];
    const disabled = name === "sketch.json" ? !doc.settings.shapes.length : !frame?.summary;
    return button(name, content, () => download(session, name), { disabled });
  };
  const input = (name) =>
    button(`input-${name}`, [icon("download"), name], () => download(session, name));
  byId("taken").textContent = frame?.summary
    ? `${frame.summary}, at step ${count(frame.run.step)}.`
    : "There is no model yet.";
  byId("files").replaceChildren(...FILES.map(tile));
  byId("repeat").replaceChildren(
    html("h3", {}, "Repeat this run"),
    html(
      "p",
      { class: "row" },
      "Each of these trains the same model to its last step. Run it in a folder with",
      repeat.inputs.map(input),
    ),
    listing("python", "Python", repeat.python),
    listing("command", "Command", repeat.command),
  );
  byId("downloads").showModal();
}

export function mountDownloads(store, session) {
  byId("take-away").addEventListener("click", () => show(store, session));
}
