"""The classifier that needs no tuning: candidates, their cross-validation, and their blend."""

from demarcate.classifiers.search.classifier import AutoClassifier
from demarcate.prediction.search_report import SearchReport

__all__ = ["AutoClassifier", "SearchReport"]
