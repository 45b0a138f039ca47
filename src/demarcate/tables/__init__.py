"""Reading data files as people save them, and writing predictions beside their rows."""

from demarcate.tables.dataset import Dataset
from demarcate.tables.predictions import Batch, PredictionReport, read_batches, write_predictions
from demarcate.tables.reading import read_dataset, read_for_model
from demarcate.tables.sources import Source
from demarcate.tables.writers import write_table

__all__ = [
    "Batch",
    "Dataset",
    "PredictionReport",
    "Source",
    "read_batches",
    "read_dataset",
    "read_for_model",
    "write_predictions",
    "write_table",
]
