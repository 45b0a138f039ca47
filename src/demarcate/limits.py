"""Sizes past which input is refused at once. Each lies well above real use."""

from demarcate.errors import DemarcateError
from demarcate.problems import Phrase

MAX_COLUMNS = 2_000
MAX_FEATURES = 500
MAX_CLASSES = 250
MAX_ASKED_ROWS = 2000
MAX_PARAMETERS = 1_000_000
MAX_LAYERS = 50
MAX_LAB_UNITS = 1_000  # hidden units, or Gaussians
MAX_SKETCH_VERTICES = 2_000
MAX_SKETCH_DEPTH = 100
MAX_SAMPLE_VERTICES = 200_000  # of the own gates of all samples
MAX_CUTS = 100
MAX_PANELS = 64
MAX_XML_BYTES = 100 * 2**20
MAX_XML_ELEMENTS = 1_500_000
MAX_XML_ATTRIBUTES = 4_000_000
MAX_XML_DEPTH = 200
MAX_JSON_BYTES = 100 * 2**20
MAX_LINE_CHARACTERS = 1_000_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 40_000_000
MAX_UNPACKED_BYTES = 64 * 2**20  # or MAX_PACKING_RATIO times the file, if that is more
MAX_PACKING_RATIO = 100
MAX_STUDIO_UPLOAD_BYTES = 200 * 2**20
MAX_STUDIO_REQUEST_BYTES = 2**20
MAX_STUDIO_PARAMETERS = 50_000
MAX_C_STRING_BYTES = 4_095


def check_limit(count: int, limit: int, what: str, advice: str | Phrase) -> None:
    """Refuse `count` things of the kind `what` (a plural) when that is more than `limit`."""
    if count > limit:
        raise DemarcateError(f"{count:,} {what} are more than the limit of {limit:,}.", advice)
