"""The files that a user can download. A request picks one by name, and never gives a path."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from demarcate import plots, storage
from demarcate.errors import DemarcateError
from demarcate.fcs.channels import write_fcs
from demarcate.plots.internals import has_ellipses
from demarcate.studio import repeat
from demarcate.studio.workspace import Workspace
from demarcate.tables import write_predictions, write_table


def make_file(name: str, workspace: Workspace) -> bytes:
    """Return the content of the download called `name`."""
    if name not in _WRITERS:
        raise DemarcateError(f"There is no such download. There are: {', '.join(_WRITERS)}.")
    with TemporaryDirectory() as folder:
        _WRITERS[name](workspace, path := Path(folder, name))
        return path.read_bytes()


def _model(workspace: Workspace, path: Path) -> None:
    workspace.run.classifier().save(path)


def _sketch(workspace: Workspace, path: Path) -> None:
    if (sketch := workspace.document.sketch) is None:
        raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
    sketch.save(path)


def _predictions(workspace: Workspace, path: Path) -> None:
    split = workspace.document.split
    held_out = pd.Series(np.isin(split.X.index, split.held_out), name="held_out")
    rows = pd.concat([split.X, split.y, held_out], axis=1).to_csv(index=False)
    write_predictions(("rows.csv", rows.encode()), workspace.run.classifier(), path, header=True)


def _figure(workspace: Workspace, path: Path) -> None:
    document, classifier = workspace.document, workspace.run.classifier()
    split, plane = document.split, document.plane
    # Painted rows can move a median, but only add to the commonest category.
    held = {k: x for k, x in plane.held.items() if isinstance(x, float) and not np.isnan(x)}
    held |= {
        k: float(x.inverse(held[k])) for k, x in document.table.rows.scales.items() if k in held
    }
    options = {"held": held, "ellipses": has_ellipses(classifier, plane), "sketch": document.start}
    figure = plots.fit_figure(classifier, split.X, split.y, plane.shown, **options)
    plots.save_figure(figure, path)


def _training_csv(workspace: Workspace, path: Path) -> None:
    write_table([pd.concat(workspace.document.split.training_rows(), axis=1)], path)


def _training_fcs(workspace: Workspace, path: Path) -> None:
    if not workspace.document.table.projection:
        raise DemarcateError("These rows do not come from an FCS file. Download training.csv.")
    X = workspace.document.split.training_rows()[0]
    write_fcs(path, list(X.columns), X.to_numpy(), X.attrs)


def _training_npy(workspace: Workspace, path: Path) -> None:
    X, y = workspace.document.split.training_rows()
    columns = [
        column.to_numpy()
        if column.dtype.kind == "f"
        else column.to_numpy(object, na_value="").astype(str)
        for _, column in [*X.items(), (y.name, y)]
    ]
    names = [*X.columns, y.name]
    records = np.rec.fromarrays(
        columns, [(n, c.dtype) for n, c in zip(names, columns, strict=True)]
    )
    with storage.atomic_write(path) as file:
        np.save(file, records)


_WRITERS: dict[str, Callable[[Workspace, Path], None]] = {
    repeat.MODEL_FILE: _model,
    repeat.SKETCH_FILE: _sketch,
    "predictions.csv": _predictions,
    "figure.png": _figure,
    "figure.svg": _figure,
    "training.csv": _training_csv,
    repeat.FCS_FILE: _training_fcs,
    "training.npy": _training_npy,
}
