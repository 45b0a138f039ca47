/** The trained model as a few cuts, and the rule of those or of the drawing, to copy. */
import { button, field, heading, iconButton, listing, note, segments } from "./controls.js";
import { html, render, renderIf } from "./dom.js";
import { percent, several } from "./format.js";
import { hasAll } from "./toolbar.js";

const MOST_CUTS = 20;
const LANGUAGES = [
  ["text", "Text"],
  ["sql", "SQL"],
  ["python", "Python"],
  ["latex", "LaTeX"],
];

/** Show the drawing's rule, or with a number of cuts that of the `simplified` model. */
export async function showRule(app, simplified = null, language = "text") {
  const { store, session, drawing, part } = app;
  drawing.cancel();
  session.act("pause");
  const { version } = await store.until(["settled"], ({ settled }) => settled);
  const { text, refusal } = await session.request("rule", { version, language, simplified });
  const caption = simplified === null ? "The drawing" : "The cuts";
  render(
    part("rule-text"),
    segments("language", LANGUAGES, language, (other) => showRule(app, simplified, other)),
    refusal ? html("p", { class: "warning" }, refusal) : listing("rule-code", caption, text),
  );
  if (!part("rule").open) part("rule").showModal();
}

function cutFields(app, { frame, simplified }) {
  const { store, session } = app;
  const { number, agreement, held_out, rule, problem } = frame.cuts ?? {};
  const value = simplified || number || 1;
  const slider = html("input", {
    type: "range",
    name: "cuts",
    min: 1,
    max: Math.max(MOST_CUTS, value),
    oninput: ({ target }) => store.set({ simplified: Number(target.value) }),
  });
  const close = () => store.set({ simplified: null });
  const draw = () => {
    close();
    session.act("draw_cuts", { simplified });
  };
  const error = Number.isFinite(held_out) ? ` Their held-out error is ${percent(held_out)}.` : "";
  return [
    heading("Cuts", number ? several(number, "cut") : !problem && "simplifying…"),
    html(
      "div",
      { class: "fields" },
      html(
        "div",
        { class: "row" },
        field(`At most ${value}`, Object.assign(slider, { value })),
        iconButton("close-cuts", "close", "Back to the model", close),
      ),
      problem && html("p", { class: "note warning" }, problem),
      rule && [
        note(`They give ${percent(agreement)} of the rows the model's answer.${error}`),
        html("pre", {}, rule),
        html(
          "div",
          { class: "row" },
          button("copy-cuts", "Copy the rule…", () => showRule(app, simplified)),
          button("draw-cuts", "Use as drawing", draw),
        ),
      ],
    ),
  ];
}

export function mountRules(app) {
  const { store, part } = app;
  store.watch(["frame", "playing", "stepping", "simplified"], (state) => {
    const { frame, doc, playing, stepping, simplified } = state;
    const isTrained = frame?.run.step > 0 && frame.has_model && !playing && !stepping;
    const isOffered = isTrained && hasAll(doc) && !doc.batch && !doc.asking;
    if (frame && !isOffered && simplified !== null) return store.set({ simplified: null });
    const open = button("simplify", "Simplify to cuts", () => store.set({ simplified: 0 }), {
      class: "quiet add",
      title: "Give the model back as a few cuts, and their rule",
    });
    renderIf(part("cuts"), isOffered && (simplified === null ? [open] : cutFields(app, state)));
  });
}
