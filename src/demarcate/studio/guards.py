"""The checks on each request's host, origin, token and size, and the security headers."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demarcate.limits import MAX_STUDIO_REQUEST_BYTES, MAX_STUDIO_UPLOAD_BYTES

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class RequestGuard:
    """The checks that every request passes before its body is read."""

    port: int
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    def around(self, app: ASGIApp) -> ASGIApp:
        """Return `app` behind the checks, with the security headers on every response."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).update(_HEADERS)
                await send(message)

            await (self._refusal(HTTPConnection(scope)) or app)(scope, receive, with_headers)

        return guarded

    def _refusal(self, request: HTTPConnection) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if host.removesuffix(f":{self.port}") not in ("127.0.0.1", "localhost"):
            return PlainTextResponse("The studio answers only at its own address.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The studio answers only its own page.", 403)
        # A cookie would not do: browsers send it to every other port of this host too.
        token = request.query_params.get("token") if path == "/" else headers.get("x-token")
        knows_token = secrets.compare_digest((token or "").encode(), self.token.encode())
        if not knows_token and not path.startswith("/static/"):
            return PlainTextResponse(
                "This address is out of date or incomplete. Open the one that "
                "demarcate studio printed, with its token.",
                403,
            )
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        limit = MAX_STUDIO_UPLOAD_BYTES if path == "/api/upload" else MAX_STUDIO_REQUEST_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return PlainTextResponse(f"That is more than the limit of {limit >> 20} MiB.", 413)
        return None
