"""What the page offers. It comes from the library's declarations, so new ones need no edit here."""

from typing import Any

from demarcate import starts, trainers
from demarcate.data.scales import PARAMETERS
from demarcate.datasets import SAMPLES
from demarcate.limits import MAX_STUDIO_UPLOAD_BYTES
from demarcate.studio.editing.lessons import LESSONS
from demarcate.studio.editing.settings import DEFAULT_STARTS, MODELS, offered, usable_losses
from demarcate.studio.editing.table import BLANK
from demarcate.studio.editing.wording import CAPTIONS


def catalog() -> dict[str, Any]:
    """Return the samples, models, starts, trainers and lessons, ready for JSON."""
    return {
        "samples": SAMPLES,
        "blank": BLANK,
        "scales": list(PARAMETERS),
        "captions": CAPTIONS,
        "models": {name: _describe(kind) for name, kind in MODELS.items()},
        "starts": {name: _describe(k, family=k.family) for name, k in starts.available().items()},
        "trainers": {
            name: _describe(kind, losses={x: usable_losses(name, x) for x in DEFAULT_STARTS})
            for name, kind in trainers.available().items()
        },
        "lessons": [lesson.outline() for lesson in LESSONS],
        "upload_limit": MAX_STUDIO_UPLOAD_BYTES,
    }


def _describe(kind: type, **more: Any) -> dict[str, Any]:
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
