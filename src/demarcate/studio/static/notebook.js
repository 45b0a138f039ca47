/**
 * The studio in a notebook's cell, over the kernel's channel. This is the one module that anywidget
 * loads, so it can import nothing: it asks the kernel for the page's files.
 */

const PART_BYTES = 4 * 2 ** 20; // Jupyter's server drops a connection at a message of 10 MiB.
const SHEETS = ["controls.css", "layout.css", "figures.css", "notebook.css"];

/** A transport as in transport.js. Once `signal` aborts, it neither asks nor hears anything. */
function kernelTransport(model, signal) {
  const waiting = new Map();
  let hear = () => {};
  const receive = ({ id, is_json, version }, [view] = []) => {
    if (waiting.has(id)) {
      const bytes = view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
      waiting.get(id)(is_json ? JSON.parse(new TextDecoder().decode(bytes)) : bytes);
      waiting.delete(id);
    }
    // After the answer has been taken in, which usually is of this version already.
    setTimeout(() => hear(version));
  };
  const request = (name, body, content) =>
    new Promise((resolve) => {
      if (signal.aborted) return;
      const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
      waiting.set(id, resolve);
      try {
        for (let at = 0; content && at < (content.byteLength || 1); at += PART_BYTES) {
          model.send({ id }, undefined, [content.slice(at, at + PART_BYTES)]);
        }
        model.send({ id, name, body });
      } catch {
        resolve(null); // The kernel has stopped.
      }
    });
  // The connection has gone or come back. Only an answer shows that the kernel is still there.
  const doubt = () => {
    for (const resolve of waiting.values()) resolve(null);
    waiting.clear();
    hear(null);
    request("catalog", {});
  };
  model.on("msg:custom", receive);
  model.on("comm_live_update", doubt);
  signal.addEventListener("abort", () => {
    model.off("msg:custom", receive);
    model.off("comm_live_update", doubt);
  });
  return {
    request,
    listen(listener) {
      hear = listener;
    },
    absence: "The kernel is not answering. If it has been restarted, run this cell again.",
  };
}

/** Import studio.js. Each module gets a blob's address, by which the others import it. */
async function importStudio(files) {
  const addresses = {};
  const address = (name) => {
    addresses[name] ??= URL.createObjectURL(
      new Blob([files[name].replace(/from "\.\/(.+)";/g, (_, it) => `from "${address(it)}";`)], {
        type: "text/javascript",
      }),
    );
    return addresses[name];
  };
  const module = await import(address("studio.js"));
  for (const it of Object.values(addresses)) URL.revokeObjectURL(it);
  return module;
}

/** Put the page's elements and styles in a shadow root of `host`, and return their parent. */
function shadowPage(host, files) {
  const { body } = new DOMParser().parseFromString(files["index.html"], "text/html");
  const icon = `data:image/svg+xml,${encodeURIComponent(files["icon.svg"])}`;
  body.querySelector("h1 img").src = icon;
  const root = Object.assign(document.createElement("div"), { className: "studio", tabIndex: -1 });
  root.append(...body.children);
  const style = document.createElement("style");
  style.textContent = SHEETS.map((name) => files[name]).join("\n");
  host.attachShadow({ mode: "open" }).append(style, root);
  host.dataset.lmSuppressShortcuts = true;
  // Even so, JupyterLab would cancel an Enter that reached it. Only its key for saving passes.
  host.addEventListener("keydown", (event) => {
    const saves = (event.ctrlKey || event.metaKey) && event.key === "s";
    host.toggleAttribute("data-lm-suppress-shortcuts", !saves);
    if (!saves) event.stopPropagation();
  });
  // The wheel scrolls the notebook until the studio has been clicked.
  const wheel = (event) => root.matches(":focus-within") || event.stopPropagation();
  root.addEventListener("wheel", wheel, { capture: true, passive: true });
  return root;
}

/** Like the media query for a dark system, but by JupyterLab's theme if there is one. */
function darkNotebook(signal) {
  const { dataset } = document.body;
  if (!dataset.jpThemeLight) return undefined;
  const query = new EventTarget();
  const follow = () => {
    query.matches = dataset.jpThemeLight === "false";
    query.dispatchEvent(new Event("change"));
  };
  const observer = new MutationObserver(follow);
  observer.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  signal.addEventListener("abort", () => observer.disconnect());
  follow();
  return query;
}

/** A notebook lays a cell out only when it is near the screen, and the plot needs its size. */
const laidOut = (element) =>
  new Promise((resolve) => {
    new ResizeObserver((_, observer) => {
      if (!element.clientWidth) return;
      observer.disconnect();
      resolve();
    }).observe(element);
  });

async function show(model, host, signal) {
  const transport = kernelTransport(model, signal);
  let files;
  for (;;) {
    files = await transport.request("files", {});
    if (files) break;
    await new Promise((resolve) => transport.listen((version) => version !== null && resolve()));
  }
  const { mountStudio } = await importStudio(files);
  await laidOut(host);
  await mountStudio(shadowPage(host, files), transport, darkNotebook(signal));
}

export default {
  render({ model, el }) {
    const removal = new AbortController();
    const host = el.appendChild(document.createElement("div"));
    host.textContent = "The studio is waiting for its kernel. If that has stopped, run this cell.";
    show(model, host, removal.signal).catch(reportError);
    return () => removal.abort();
  },
};
