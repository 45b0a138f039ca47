/** Requests to the server. A failure is an Error whose message is meant for the user. */

const NO_SERVER =
  "The studio's server is not answering. If it has stopped, run demarcate studio again and " +
  "open the address that it prints.";
const SERVER_FAILED = "The server failed. Its terminal shows why.";

export class RequestError extends Error {}

/** GET `path`, or POST `body` to it: a file as it is, anything else as JSON. */
export async function request(path, body, readAs = "json") {
  const headers = { "X-Token": new URLSearchParams(location.search).get("token") };
  const options = { headers, method: body === undefined ? "GET" : "POST", body };
  if (body !== undefined && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(body);
  }
  const lost = () => Promise.reject(new RequestError(NO_SERVER));
  const response = await fetch(`api/${path}`, options).catch(lost);
  if (!response.ok)
    throw new RequestError(response.status < 500 ? await response.text() : SERVER_FAILED);
  return response[readAs]().catch(lost);
}
