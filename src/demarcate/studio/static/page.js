/** The parts outside the panels: the icons of fixed buttons, closing dialogs, and the notice. */
import { byId } from "./dom.js";
import { icon } from "./icons.js";

export function mountPage(store) {
  for (const button of document.querySelectorAll("[data-icon]")) {
    button.prepend(icon(button.dataset.icon));
  }
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.querySelector("header button").addEventListener("click", () => dialog.close());
  }
  byId("show-keys").addEventListener("click", () => byId("keys").showModal());

  const box = byId("notice");
  box.querySelector("button").addEventListener("click", () => store.set({ notice: null }));
  store.watch(["notice"], ({ notice }) => {
    box.querySelector("p").textContent = notice?.text;
    box.togglePopover(Boolean(notice));
  });
}
