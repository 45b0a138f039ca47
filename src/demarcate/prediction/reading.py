"""Reading a model file, and checking that its parts belong together."""

from dataclasses import replace
from typing import Any

from demarcate import starts, storage, trainers
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.prediction.migrations import from_version_1
from demarcate.prediction.model_file import FORMAT, VERSION, FittedState, ModelFile
from demarcate.prediction.predictor import Predictor
from demarcate.prediction.search_report import SearchReport
from demarcate.prediction.stored_settings import from_stored
from demarcate.settings.classifiers import (
    AutoSettings,
    CommonSettings,
    MixtureSettings,
    NetworkSettings,
    TrainingSettings,
)

_SETTINGS = {
    "AutoClassifier": AutoSettings,
    "NetworkClassifier": NetworkSettings,
    "MixtureClassifier": MixtureSettings,
}


class LoadedPredictor(Predictor):
    """The model in a file, for commands that only apply it. `demarcate.load` gives an estimator."""

    def __init__(self, path: storage.PathLike) -> None:
        self._stored_settings, state = read_model(path)
        self.restore(state)

    @property
    def _settings(self) -> CommonSettings:
        return self._stored_settings


def read_model(path: storage.PathLike) -> tuple[CommonSettings, FittedState]:
    """Return the settings and the fitted state in a model file. Its `chosen` is settings too."""
    document = storage.read_json(path, "model")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DemarcateError(f"{path} is not a model file. Make one with `demarcate fit`.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise DemarcateError(
            f"{path} has format version {version}, and this demarcate reads up to {VERSION}. "
            "Upgrade demarcate."
        )
    damaged = f"The model file {path} is damaged"
    try:
        document = from_version_1(document) if version == 1 else document
    except (LookupError, TypeError, ValueError) as error:
        raise DemarcateError(f"{damaged}: a part is missing. Fit the model again.") from error
    file = storage.validated(ModelFile, document, damaged)
    # A file can name these classes and no others.
    parts = [*starts.exported(), *trainers.available().values()]
    kinds = _SETTINGS | {kind.__name__: kind for kind in parts}
    try:
        settings = from_stored({file.classifier: file.settings}, kinds)
        if not isinstance(settings, CommonSettings):
            raise DemarcateError(f"{file.classifier!r} is not a classifier")
        state, chosen = file.state(), from_stored(file.chosen, kinds)
        if not isinstance(settings, AutoSettings):
            _check_members(state, settings)
            return settings, state
        if chosen is not None:
            _check_members(state, chosen)
        report = storage.validated(SearchReport, file.report, "report") if file.report else None
        return settings, replace(state, report=report, chosen=chosen)
    except (ValueError, TypeError) as error:
        problem = str(error).splitlines()[0].rstrip(".")
        raise DemarcateError(f"{damaged}: {problem}. Fit the model again.") from error


def _check_members(state: FittedState, settings: Any) -> None:
    """Refuse a state that is not one model of the kind that the settings are for."""
    if not isinstance(settings, TrainingSettings):
        raise DemarcateError("its chosen model is not a network or a mixture")
    kind = Network if isinstance(settings, NetworkSettings) else Mixture
    if [type(member.model) for member in state.members] != [kind]:
        raise DemarcateError(f"its members do not make a {kind.__name__}Classifier")
