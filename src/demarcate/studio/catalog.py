"""What the page offers. It comes from the library's declarations, so new ones need no edit here."""

from typing import Any

from demarcate import starts, trainers
from demarcate.datasets import SAMPLES
from demarcate.limits import MAX_STUDIO_UPLOAD_BYTES
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.settings.configurable import Configurable
from demarcate.studio.lessons import LESSONS
from demarcate.studio.settings import MODELS, offered
from demarcate.studio.table import BLANK


def catalog() -> dict[str, Any]:
    """Return the samples, models, starts, trainers and lessons, ready for JSON."""
    losses = {"network": Network.default_loss, "mixture": Mixture.default_loss}
    kinds = trainers.available()
    return {
        "samples": SAMPLES,
        "blank": BLANK,
        "models": {name: _describe(k, default_loss=losses[name]) for name, k in MODELS.items()},
        "starts": {name: _describe(k, family=k.family) for name, k in starts.available().items()},
        "trainers": {name: _describe(k, default_loss=k.default_loss) for name, k in kinds.items()},
        "lessons": [lesson.outline() for lesson in LESSONS],
        "upload_limit": MAX_STUDIO_UPLOAD_BYTES,
    }


def _describe(kind: type[Configurable], **more: Any) -> dict[str, Any]:
    settings = [
        {
            "name": s.name,
            "kind": s.kind.__name__,
            "default": None if s.default is None else s.text(s.default),
            "choices": s.choices,
            "forms": s.forms,
            "help": s.summary,
        }
        for s in offered(kind).values()
    ]
    return {"title": kind.__name__, "settings": settings, **more}
