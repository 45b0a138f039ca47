"""The transport over HTTP: the page's files, and its requests to the workspace."""

from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from pydantic import TypeAdapter, ValidationError

from demarcate.studio.guards import RequestGuard
from demarcate.studio.workspace import Workspace, encoded

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_BODY = TypeAdapter(dict[str, Any])


def make_app(workspace: Workspace, guard: RequestGuard) -> FastAPI:
    """Return the application that serves `workspace` to the requests that pass `guard`."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(guard.around)
    # Read once, so that no request ever leads to the file system.
    assets = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}

    def answer(name: str, text: str | bytes, content: bytes | None = None) -> Response:
        try:
            body = _BODY.validate_json(text)
        except ValidationError:
            return PlainTextResponse("A request is an object in JSON.", 400)
        if isinstance(found := workspace.answer(name, body, content), bytes):
            return Response(found, media_type="application/octet-stream")
        return Response(encoded(found), media_type="application/json")

    @app.get("/")
    @app.get("/static/{name}")
    async def asset(name: str = "index.html") -> Response:
        if name not in assets:
            return PlainTextResponse("There is no such file.", 404)
        return Response(assets[name], media_type=_MEDIA_TYPES.get(PurePath(name).suffix))

    @app.get("/api/version")
    async def version() -> int:
        return workspace.version

    @app.post("/api/upload")
    async def upload(request: Request, body: str) -> Response:
        """Pass on an action that brings a file, which is the request's content."""
        return await run_in_threadpool(answer, "act", body, await request.body())

    @app.post("/api/{name}")
    async def ask(request: Request, name: str) -> Response:
        return await run_in_threadpool(answer, name, await request.body())

    return app
