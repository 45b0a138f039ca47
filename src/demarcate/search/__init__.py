"""The classifier that needs no tuning: candidates, their cross-validation, and their blend."""

from demarcate.search.classifier import AutoClassifier
from demarcate.search.report import SearchReport

__all__ = ["AutoClassifier", "SearchReport"]
