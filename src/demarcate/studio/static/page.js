/** What lies outside the panels: dialogs, the notices, the greeting, and the server's absence. */
import { button, iconButton } from "./controls.js";
import { html, render, renderIf } from "./dom.js";
import { several } from "./format.js";
import { icon } from "./icons.js";

/** Show a dialog of `fields`, and resolve to the name of the button pressed, or to "" if none was. */
export function question({ part }, caption, text, fields, buttons) {
  const dialog = part("question");
  const one = ([name, words], i) =>
    button(name, words, () => dialog.close(name), { class: i === buttons.length - 1 && "primary" });
  part("question-title").textContent = caption;
  part("question-text").textContent = text;
  part("answers").replaceChildren(...fields, html("p", { class: "row" }, buttons.map(one)));
  part("answers").onkeydown = (event) => {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    event.target.blur();
    dialog.close(buttons.at(-1)[0]);
  };
  dialog.returnValue = "";
  dialog.showModal();
  part("answers").querySelector("input, select")?.focus();
  part("answers").querySelector("input")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue);
  });
}

/** The buttons that leave the saved work behind. */
export function leavingButtons(app) {
  const leave = (action) => {
    app.part("downloads").close();
    app.session.act(action);
  };
  const forget = async () => {
    const text =
      "This deletes the drawing, the runs and the copies of opened files. There is no undo.";
    if (await question(app, "Forget this work?", text, [], [["forget-now", "Forget it"]])) {
      leave("forget");
    }
  };
  const other = { title: "Another studio has worked on this data. This work stays saved." };
  return [
    app.store.state.has_other_work &&
      button("other-work", "Other work", () => leave("resume_other"), other),
    button("afresh", "Start afresh", () => leave("start_afresh"), { title: "Undo brings it back" }),
    button("forget", "Forget…", forget, { title: "Delete the saved work" }),
  ];
}

function absence({ pending, saved_in, unsaved }) {
  const unsent = pending.length
    ? `${several(pending.length, "change")} may not have reached it. `
    : "";
  const saved = saved_in && !unsaved ? "Your work until then is saved. " : "";
  return (
    `The studio's server is not answering. ${saved}${unsent}If it has stopped, run the same ` +
    "demarcate studio command again and open the address that it prints."
  );
}

export function mountPage(app, absenceText) {
  const { root, part, store, session } = app;
  for (const it of root.querySelectorAll("[data-icon]")) it.prepend(icon(it.dataset.icon));
  for (const dialog of root.querySelectorAll("dialog")) {
    dialog.querySelector("header button").addEventListener("click", () => dialog.close());
  }
  part("show-keys").addEventListener("click", () => part("keys").showModal());

  const box = part("notice");
  box.querySelector("button").addEventListener("click", () => store.set({ notice: null }));
  store.watch(["notice"], ({ notice }) => {
    render(box.querySelector("p"), notice?.text);
    box.togglePopover(Boolean(notice));
  });
  store.watch(["set_aside"], ({ set_aside }) => {
    const undo = button("bring-back", "Undo", () => {
      app.drawing.cancel();
      session.act("undo");
    });
    const close = iconButton("dismiss", "close", "Go on without", () => session.act("dismiss"));
    renderIf(
      part("set-aside"),
      set_aside && [html("p", {}, `Set aside: ${set_aside}.`), undo, close],
    );
  });
  part("to-plot").addEventListener("click", () => part("overlay").focus());
  store.watch(["greeting", "unsaved"], ({ greeting, unsaved }) => {
    const close = iconButton("dismiss", "close", "Go on with it", () => session.act("dismiss"));
    const words = html("p", { class: unsaved && "warning" }, unsaved || greeting);
    renderIf(part("greeting"), unsaved ? [words] : greeting && [words, leavingButtons(app), close]);
  });
  store.watch(["away", "pending"], (state) => {
    renderIf(part("away"), state.away && (absenceText ?? absence(state)));
    for (const it of root.querySelectorAll(":scope > :is(header, aside, main)"))
      it.inert = state.away;
    if (state.away) for (const dialog of root.querySelectorAll("dialog")) dialog.close();
  });
}
