"""`demarcate fit`."""

import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from demarcate.cli import arguments, following, reports, terminal
from demarcate.cli import model_options as options
from demarcate.cli.outputs import check_outputs, default_output, free_name
from demarcate.cli.progress import Show, progress_bar
from demarcate.display import printable
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.classifiers import Classifier
    from demarcate.data.assessment import Assessment
    from demarcate.data.holdout import HeldOutError
    from demarcate.tables import Dataset
    from demarcate.trainers.loop import Progress

_DEFAULT_OUTPUT = Path("model.json")
_INTERRUPTED = 130


@options.with_settings("auto", "network", "mixture")
def fit(
    sources: arguments.DataFiles,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="By default model.json, if that is free."),
    ] = None,
    model: Annotated[
        options.Family | None, Option(help="By default auto, unless other options imply another.")
    ] = None,
    sketch: Annotated[
        Path | None, Option(metavar="FILE", help="Start from a drawing of the classes.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Save the regions and loss (PNG, SVG, PDF).")
    ] = None,
    group: arguments.Group = None,
    no_holdout: Annotated[
        bool, Option("--no-holdout", help="Skip the estimate of the error on new rows.")
    ] = False,
    seed: arguments.Seed = 0,
    json: arguments.Json = False,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    no_label: arguments.NoLabel = False,
    features: arguments.Features = None,
    na_label: arguments.NaLabel = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
    trainer: options.Trainers = None,
    init: options.Init = None,
    init_scale: options.InitScale = None,
    bias_mean: options.BiasMean = None,
    float64: options.Float64 = False,
    scheduler: options.Scheduler = None,
    **settings: Any,
) -> None:
    """Train a model, report its held-out error and save it."""
    from demarcate.classifiers.search import AutoClassifier
    from demarcate.cli.fit_report import FitReport
    from demarcate.kernels.precompile import precompiling_mixtures
    from demarcate.storage import MODEL
    from demarcate.tables import read_dataset
    from demarcate.trainers.jobs import local_threads, on_cluster

    if no_label and not sketch:
        raise DemarcateError("Without labels, only a drawing can name the classes. Add --sketch.")
    check_outputs(
        [output or free_name(_DEFAULT_OUTPUT), plot], [*sources, *(label_file or ()), sketch]
    )
    if output:
        MODEL.check_replaceable(output)
    if plot:
        from demarcate import plots

        plots.figure_format(plot)
    drawing = following.starting_sketch(sketch, sources)
    settings |= {"dtype": "float64"} if float64 else {}
    chosen = options.ModelOptions(model, drawing, settings)
    chosen.set_trainers(trainer)
    chosen.set_start(init, init_scale, bias_mean)
    data = read_dataset(
        sources,
        label,
        arguments.comma_list(features),
        label_file=label_file,
        no_label=no_label,
        require_label=not sketch,
        group=group,
        na_label=na_label,
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
        **chosen.reading(bool(features)),
    )
    reports.print_columns(data)
    terminal.note(*data.notes)
    labelled = data.y is not None and bool(data.y.notna().any())
    clf = chosen.classifier(labelled, seed)
    searches_here = isinstance(clf, AutoClassifier) and not scheduler
    has_spare_core = searches_here and local_threads(clf.n_jobs) > 1
    with on_cluster(scheduler), precompiling_mixtures() if has_spare_core else nullcontext():
        training, held_out = _train(
            clf, data, labelled, not no_holdout, seed, output or _DEFAULT_OUTPUT
        )

    report = FitReport(clf.fitted_model(), data, training, held_out)
    terminal.show(report.to_summary(), result=False)
    terminal.note(*report.notes())
    path = output or default_output(_DEFAULT_OUTPUT)
    clf.save(path)
    terminal.fact("Saved", str(path))
    if plot:
        plots.save_figure(plots.fit_figure(clf, data.X, data.y, sketch=drawing), plot)
        terminal.fact("Saved", str(plot))
    if json:
        terminal.print_json(report.to_dict() | {"output": str(path)})
    else:
        labels = [word for name in label_file or () for word in ("--label-file", name)]
        labels += ["--label", label] if label and label_file else []
        labels += ["--sheet", sheet] if sheet else []
        look = ["show", path] if plot or "-" in sources else ["plot", path, *sources, *labels]
        terminal.suggest(look, ["predict", path, "NEW_DATA", "-o", "predictions.csv"])


def _train(
    clf: "Classifier", data: "Dataset", labelled: bool, hold_out: bool, seed: int, output: Path
) -> "tuple[Assessment | None, HeldOutError | None]":
    """Fit to every row, and then estimate the error, so that Ctrl-C always has a model to save."""
    from demarcate.prediction.predictor import assess

    worth_saving, steps = False, clf.iter_fit(data.X, data.y, None, data.groups)
    try:
        with progress_bar() as show:
            with closing(steps):
                for progress in steps:
                    worth_saving = True
                    show("Training", progress)
            worth_saving = True
            if not labelled:
                return None, None
            training = assess(clf, data.X, data.y)
            return training, _estimate_error(clf, data, seed, show) if hold_out else None
    except KeyboardInterrupt:
        if worth_saving:
            _save_interrupted(clf, output)
        else:
            terminal.say("Stopped before the first step, so there is no model to save.")
        raise typer.Exit(_INTERRUPTED) from None


def _estimate_error(
    clf: "Classifier", data: "Dataset", seed: int, show: Show
) -> "HeldOutError | None":
    from demarcate.classifiers.held_out import held_out_error

    # The automatic choice has already estimated its error, in its own cross-validation.
    if estimate := getattr(clf, "held_out_", None):
        return estimate

    def on_progress(number: int, fits: int, progress: "Progress") -> None:
        show(f"Held-out fit {number} of {fits}", progress)

    try:
        return held_out_error(clf, data.X, data.y, data.groups, seed, on_progress)
    except DemarcateError as error:  # The fitted model must still be saved.
        terminal.note(error.problem.after("The error on new rows could not be estimated. "))
        return None


def _save_interrupted(clf: "Classifier", output: Path) -> None:
    """Save an interrupted model beside `output`, so that it replaces no finished one."""
    is_device = output.exists() and not output.is_file()
    beside = _DEFAULT_OUTPUT if is_device else output
    path = free_name(beside.with_stem(f"{beside.stem}-interrupted"))
    if not sys.stdin.closed and sys.stdin.isatty() and sys.stderr.isatty():
        question = f"Stopped. Save the best model so far as {printable(path)}?"
        if not typer.confirm(question, default=True, err=True):
            return
    clf.save(path)
    terminal.say(f"Saved the best model so far as {path}.")
