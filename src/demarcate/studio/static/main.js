/** The standalone page: one studio, over HTTP. */
import { mountStudio } from "./studio.js";
import { httpTransport } from "./transport.js";

mountStudio(document.body, httpTransport(new URLSearchParams(location.search).get("token")));
