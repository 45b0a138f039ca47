"""What the page can offer, taken from the library so that a new trainer appears by itself."""

from typing import Any

from demarcate import trainers
from demarcate.datasets import SAMPLES
from demarcate.kernels.elementary import ACTIVATIONS
from demarcate.limits import MAX_STUDIO_UPLOAD_BYTES
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.studio.lessons import LESSONS
from demarcate.studio.table import BLANK


def catalog() -> dict[str, Any]:
    """Return the samples, trainers and lessons, ready for JSON."""
    return {
        "samples": SAMPLES,
        "blank": BLANK,
        "activations": ACTIVATIONS,
        "default_losses": {"network": Network.default_loss, "mixture": Mixture.default_loss},
        "trainers": {name: _described(kind) for name, kind in trainers.available().items()},
        "lessons": [lesson.outline() for lesson in LESSONS],
        "upload_limit": MAX_STUDIO_UPLOAD_BYTES,
    }


def _described(kind: type[trainers.Trainer]) -> dict[str, Any]:
    settings = [
        {
            "name": setting.name,
            "kind": setting.kind.__name__,
            "default": setting.default,
            "choices": setting.choices,
            "help": setting.help,
        }
        for setting in kind.settings().values()
        if setting.name != "frozen"
    ]
    return {"title": kind.__name__, "default_loss": kind.default_loss, "settings": settings}
