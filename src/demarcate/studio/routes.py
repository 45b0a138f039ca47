"""The HTTP routes: the static files, and the API that the page calls."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import AfterValidator, Field

from demarcate.errors import DemarcateError
from demarcate.sketch import Sketch
from demarcate.studio import downloads, repeat
from demarcate.studio.catalog import catalog
from demarcate.studio.guards import RequestGuard
from demarcate.studio.lessons import LESSONS
from demarcate.studio.settings import PageSettings, Shapes, Strict
from demarcate.studio.table import BLANK, StudioTable
from demarcate.studio.workspace import Workspace

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
Pair = tuple[float, float]
State = dict[str, Any]


class _View(Strict):
    view: tuple[Pair, Pair]


class _Frame(_View):
    steps: int = Field(default=0, ge=0)
    still: bool = True
    draft: Shapes | None = None


class _Pin(_View):
    title: str | None = None


class _Name(Strict):
    name: Annotated[str, Field(pattern=r"\S"), AfterValidator(str.strip)]


class _Stroke(Strict):
    places: list[Pair] = Field(min_length=1)
    label: str


async def _locked(request: Request) -> AsyncIterator[Workspace]:
    """Give the workspace to one request at a time."""
    async with request.app.state.lock:
        yield request.app.state.workspace


async def _body(request: Request) -> bytes:
    return await request.body()


Locked = Annotated[Workspace, Depends(_locked)]
_api = APIRouter(prefix="/api")


def make_app(workspace: Workspace, guard: RequestGuard) -> FastAPI:
    """Return the application that serves `workspace` to the requests that pass `guard`."""
    app = FastAPI(openapi_url=None)
    app.state.workspace, app.state.lock = workspace, asyncio.Lock()
    app.middleware("http")(guard.check)
    app.include_router(_api)
    # Read once, so that no request ever leads to the file system.
    assets = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}

    @app.get("/")
    @app.get("/static/{name}")
    async def asset(name: str = "index.html") -> Response:
        if name not in assets:
            return PlainTextResponse("There is no such file.", 404)
        return Response(assets[name], media_type=_MEDIA_TYPES.get(PurePath(name).suffix))

    @app.exception_handler(DemarcateError)
    async def refuse(request: Request, error: DemarcateError) -> Response:
        return PlainTextResponse(str(error), 400)

    @app.exception_handler(RequestValidationError)
    async def refuse_request(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        name = [part for part in first["loc"] if isinstance(part, str)][-1]
        return PlainTextResponse(f"{name.replace('_', ' ').capitalize()}: {first['msg']}.", 400)

    return app


_api.get("/catalog")(catalog)


@_api.get("/state")
def _state(workspace: Locked) -> State:
    return workspace.state()


@_api.get("/points")
def _points(workspace: Locked) -> Response:
    return Response(workspace.points().tobytes(), media_type="application/octet-stream")


@_api.post("/frame")
def _frame(workspace: Locked, body: _Frame) -> Response:
    return JSONResponse(workspace.frame(np.array(body.view), body.steps, body.still, body.draft))


@_api.post("/settings")
def _settings(workspace: Locked, settings: PageSettings, revision: int) -> State:
    # A page sends all settings at once, so one that is out of date would undo later changes.
    if revision != workspace.revision:
        raise DemarcateError("Another tab has changed the work. Make your change again.")
    workspace.edit(replace(workspace.document, settings=settings))
    return workspace.state()


@_api.post("/upload")
def _upload(content: Annotated[bytes, Depends(_body)], workspace: Locked, name: str) -> State:
    workspace.open(StudioTable.read((name, content)))
    return workspace.state()


@_api.post("/sample")
def _sample(workspace: Locked, sample: _Name) -> State:
    workspace.open(StudioTable.blank() if sample.name == BLANK else StudioTable.sample(sample.name))
    return workspace.state()


@_api.post("/label")
def _label(workspace: Locked, column: _Name) -> State:
    if (source := workspace.document.table.source) is None:
        raise DemarcateError("These rows cannot be read again. Open their file here first.")
    workspace.open(StudioTable.read(source, column.name))
    return workspace.state()


@_api.post("/class")
def _class(workspace: Locked, label: _Name) -> State:
    document = workspace.document
    workspace.edit(replace(document, table=document.table.with_classes([label.name])))
    return workspace.state()


@_api.post("/paint")
def _paint(workspace: Locked, stroke: _Stroke) -> State:
    document = workspace.document
    table = document.table.painted(np.array(stroke.places), document.settings.axes, stroke.label)
    workspace.edit(replace(document, table=table))
    return workspace.state()


@_api.post("/sketch")
def _sketch(workspace: Locked, content: Annotated[Any, Body(embed=True)] = None) -> State:
    workspace.edit(workspace.document.with_sketch(Sketch.from_dict(content)))
    return workspace.state()


@_api.post("/lessons/{lesson}/{run}")
def _lesson(workspace: Locked, lesson: int, run: int) -> State:
    if not (0 <= lesson < len(LESSONS) and 0 <= run < len(LESSONS[lesson].runs)):
        raise DemarcateError("There is no such lesson.")
    workspace.edit(LESSONS[lesson].document(run))
    return workspace.state()


@_api.get("/pins")
def _pins(workspace: Locked) -> Response:
    return JSONResponse([pin.card for pin in workspace.pins])


@_api.post("/pins")
def _pin(workspace: Locked, body: _Pin) -> State:
    workspace.pin(np.array(body.view), body.title)
    return workspace.state()


@_api.post("/pins/{number}/open")
def _open_pin(workspace: Locked, number: int) -> State:
    workspace.edit(workspace.pinned(number).document)
    return workspace.state()


@_api.post("/pins/{number}/remove")
def _remove_pin(workspace: Locked, number: int) -> State:
    workspace.unpin(number)
    return workspace.state()


@_api.get("/repeat")
def _repeat(workspace: Locked) -> dict[str, Any]:
    return repeat.instructions(workspace.document)


@_api.get("/downloads/{name}")
def _download(workspace: Locked, name: str) -> Response:
    return Response(downloads.make_file(name, workspace), media_type="application/octet-stream")


# Last, because its path would also match the routes above.
@_api.post("/{action}")
def _history(workspace: Locked, action: Literal["undo", "redo", "reset"]) -> State:
    getattr(workspace, action)()
    return workspace.state()
