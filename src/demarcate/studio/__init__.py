"""The studio: a page on which to draw on data and watch a model train, served or in a notebook."""

import socket
import sys
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Any

from demarcate.errors import DemarcateError, import_extra
from demarcate.problems import Option, Phrase
from demarcate.tables import Dataset

if TYPE_CHECKING:
    from demarcate.studio.notebook import Studio

__all__ = ["Studio", "StudioServer", "serve"]

_LOOPBACK = "127.0.0.1"


def __getattr__(name: str) -> Any:
    """Import the widget only when it is asked for, because it needs the `notebook` extra."""
    if name != "Studio":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from demarcate.studio.notebook import Studio

    return Studio


class StudioServer:
    """The studio's server. It opens a loopback port when it is created, and `run` serves it.

    Parameters
    ----------
    dataset : Dataset, optional
        The data to show first. By default the spirals sample.
    source : str, optional
        The file or sample that `dataset` came from. Choosing another label reads it again.
    port : int, optional
        By default any free one.
    options : dict, optional
        The arguments of `read_dataset` with which `source` was read.
    folder : Path, optional
        Where to save the work as it changes, and to resume it from. By default nothing is saved.

    Attributes
    ----------
    url : str
        The page's address, with the access token of this server.
    workspace : Workspace
        The state that its pages show.
    """

    def __init__(
        self,
        dataset: Dataset | None = None,
        source: str | None = None,
        port: int | None = None,
        options: dict[str, Any] | None = None,
        folder: Path | None = None,
    ) -> None:
        import_extra("fastapi", "studio")
        uvicorn = import_extra("uvicorn", "studio")
        from demarcate.studio.editing.files import Given
        from demarcate.studio.guards import RequestGuard
        from demarcate.studio.routes import make_app
        from demarcate.studio.workspace import Workspace

        given = None if dataset is None else Given(dataset, source, options or {})
        self.workspace = Workspace(given, folder)
        try:
            self._socket = socket.create_server((_LOOPBACK, port or 0))
        except (OSError, OverflowError) as error:
            self.workspace.close()
            raise DemarcateError(
                f"Could not listen on port {port} ({error}).",
                Phrase("Choose another with {}.", Option("port")),
            ) from error
        # Otherwise each small response waits 40 ms for the browser to acknowledge its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        guard = RequestGuard(self._socket.getsockname()[1])
        self.url = f"http://{_LOOPBACK}:{guard.port}/?token={guard.token}"
        config = uvicorn.Config(make_app(self.workspace, guard), log_level="error", lifespan="off")
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Answer requests until Ctrl-C or `stop`."""
        with self._socket, closing(self.workspace):
            self._server.run([self._socket])

    def stop(self) -> None:
        """Make `run` return. It may be called from another thread."""
        self._server.should_exit = True


def serve(
    dataset: Dataset | None = None,
    source: str | None = None,
    port: int | None = None,
    open_browser: bool = True,
    options: dict[str, Any] | None = None,
    save: bool = True,
) -> None:
    """Print the studio's address and serve it until Ctrl-C. The arguments are `StudioServer`'s.

    With `save`, the work is kept in the user's state folder.
    """
    from demarcate.studio.editing.archive import state_folder

    studio = StudioServer(dataset, source, port, options, state_folder() if save else None)
    print(f"The studio is at {studio.url}\nPress Ctrl-C to stop it.", file=sys.stderr, flush=True)
    if open_browser:
        # A browser that was not yet running may not return until it is closed.
        Thread(target=webbrowser.open, args=[studio.url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        studio.run()
