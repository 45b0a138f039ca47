"""The classifier that needs no tuning: candidates, their cross-validation, and their blend."""

from demarcate.prediction.search_report import SearchReport
from demarcate.search.classifier import AutoClassifier

__all__ = ["AutoClassifier", "SearchReport"]
