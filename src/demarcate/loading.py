"""Reading a model file. It can hold any classifier, so this comes above all of them."""

from dataclasses import replace

from demarcate import starts, storage, trainers
from demarcate.classifiers import Classifier, MixtureClassifier, NetworkClassifier
from demarcate.classifiers.migrations import from_version_1
from demarcate.classifiers.model_file import FORMAT, VERSION, ModelFile
from demarcate.classifiers.stored_settings import from_stored
from demarcate.errors import DemarcateError
from demarcate.search import AutoClassifier

CLASSIFIERS = {kind.name: kind for kind in (AutoClassifier, NetworkClassifier, MixtureClassifier)}


def load(path: storage.PathLike) -> Classifier:
    """Read a classifier that `save` or `demarcate fit` wrote. The file is data, never code."""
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
    allowed = [*CLASSIFIERS.values(), *starts.exported(), *trainers.available().values()]
    kinds = {kind.__name__: kind for kind in allowed}
    try:
        classifier = from_stored({file.classifier: file.settings}, kinds)
        if not isinstance(classifier, Classifier):
            raise DemarcateError(f"{file.classifier!r} is not a classifier")
        return classifier.restore(replace(file.state(), chosen=from_stored(file.chosen, kinds)))
    except (ValueError, TypeError) as error:
        problem = str(error).splitlines()[0].rstrip(".")
        raise DemarcateError(f"{damaged}: {problem}. Fit the model again.") from error
