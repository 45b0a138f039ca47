/** Requests to the server. A failure is an Error whose message is meant for the user. */

const LOST =
  "The studio's server is not answering. If it has stopped, run demarcate studio again and " +
  "open the address that it prints.";
const BROKEN = "The server failed. Its terminal shows why.";

export class Refusal extends Error {}

/** GET `path`, or POST `body` to it: a file as it is, anything else as JSON. */
export async function request(path, body, readAs = "json") {
  const headers = { "X-Token": new URLSearchParams(location.search).get("token") };
  const options = { headers, method: body === undefined ? "GET" : "POST", body };
  if (body !== undefined && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(body);
  }
  const lost = () => Promise.reject(new Refusal(LOST));
  const response = await fetch(`api/${path}`, options).catch(lost);
  if (!response.ok) throw new Refusal(response.status < 500 ? await response.text() : BROKEN);
  return response[readAs]().catch(lost);
}
