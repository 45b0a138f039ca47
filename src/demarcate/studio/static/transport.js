/**
 * The transport over HTTP. A transport has two functions:
 *
 * - `request(name, body, content)` resolves to the answer of `Workspace.answer`, which is an object
 *   or an ArrayBuffer, or to null if the server is away. `content` is a file's bytes.
 * - `listen(hear)` calls `hear` with the workspace's version when that may have changed, and with
 *   null while the server is away.
 *
 * It may also have an `absence`: what the page then says, in place of its advice on the command.
 */

const POLL_MS = 400;
const SILENCE_MS = 10_000;

export function httpTransport(token) {
  async function send(path, options) {
    try {
      const response = await fetch(`api/${path}`, { headers: { "X-Token": token }, ...options });
      if (response.status === 403) return null; // Another launch has this port now.
      if (response.status >= 500) return { refusal: "The server failed. Its terminal shows why." };
      if (!response.ok) return { refusal: await response.text() };
      const isJson = response.headers.get("Content-Type") === "application/json";
      return await (isJson ? response.json() : response.arrayBuffer());
    } catch {
      return null;
    }
  }
  return {
    request(name, body, content) {
      const text = JSON.stringify(body);
      if (!content) return send(name, { method: "POST", body: text });
      // As a blob, because a large buffer goes whole to any open developer tools, and kills the tab.
      const options = { method: "POST", body: new Blob([content]) };
      return send(`upload?body=${encodeURIComponent(text)}`, options);
    },
    // Short polls, because a browser has few connections to a host for all of its tabs.
    async listen(hear) {
      for (;;) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        hear(await send("version", { signal: AbortSignal.timeout(SILENCE_MS) }));
      }
    },
  };
}
