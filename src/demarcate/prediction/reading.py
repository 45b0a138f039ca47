"""Reading a model file, and checking that its parts belong together."""

from typing import Any

from demarcate import starts, storage, trainers
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.migrations import migrated
from demarcate.prediction.model_file import FORMAT, VERSION, ModelFile
from demarcate.prediction.search_report import SearchOutcome, SearchReport
from demarcate.prediction.stored_settings import from_stored
from demarcate.settings.classifiers import (
    SETTINGS,
    AutoSettings,
    CommonSettings,
    NetworkSettings,
    TrainingSettings,
)


def read_model(path: storage.PathLike) -> FittedModel:
    """Return the model in a file."""
    return model_from_bytes(storage.read_bytes(path, "model"), path)


def model_from_bytes(content: bytes, name: storage.PathLike) -> FittedModel:
    """Return the model in the content of a file, which messages call `name`."""
    document = storage.parse_json(content, name, "model")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DemarcateError(f"{name} is not a model file. Make one with `demarcate fit`.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise DemarcateError(
            f"{name} has format version {version}, and this demarcate reads up to {VERSION}. "
            "Upgrade demarcate."
        )
    damaged = f"The model file {name} is damaged"
    try:
        document = migrated(document)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DemarcateError(f"{damaged}: a part is missing. Fit the model again.") from error
    file = storage.validated(ModelFile, document, damaged)
    try:
        return _model_of(file)
    except (ValueError, TypeError) as error:
        problem = str(error).splitlines()[0].rstrip(".")
        raise DemarcateError(f"{damaged}: {problem}. Fit the model again.") from error


def _model_of(file: ModelFile) -> FittedModel:
    # A file can name these classes and no others.
    parts = [*starts.exported(), *trainers.available().values()]
    kinds = SETTINGS | {kind.__name__: kind for kind in parts}
    settings = from_stored({file.classifier: file.settings}, kinds)
    if not isinstance(settings, CommonSettings):
        raise DemarcateError(f"{file.classifier!r} is not a classifier")
    if not isinstance(settings, AutoSettings):
        return _checked(FittedModel(settings, **file.parts()), settings)
    report = storage.validated(SearchReport, file.report, "report") if file.report else None
    chosen = from_stored(file.chosen, kinds)
    model = FittedModel(settings, **file.parts(), search=SearchOutcome(report, chosen))
    return model if chosen is None else _checked(model, chosen)


def _checked(model: FittedModel, settings: Any) -> FittedModel:
    """Refuse a model that is not a single one of the kind that the settings are for."""
    if not isinstance(settings, TrainingSettings):
        raise DemarcateError("its chosen model is not a network or a mixture")
    kind = Network if isinstance(settings, NetworkSettings) else Mixture
    fitted = model.ensemble[:-1] if model.learnt_from_labels else model.ensemble
    if [type(member.model) for member in fitted] != [kind]:
        raise DemarcateError(f"its members do not make a {settings.estimator}")
    return model
