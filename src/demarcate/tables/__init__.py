"""Reading data files as people save them, and writing predictions beside their rows."""

from demarcate.tables.dataset import Dataset, read_dataset, read_for_model
from demarcate.tables.sources import Source

__all__ = ["Dataset", "Source", "read_dataset", "read_for_model"]
