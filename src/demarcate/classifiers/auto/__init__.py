"""The classifier that needs no tuning: candidates, their cross-validation, and their blend."""

from demarcate.classifiers.auto.classifier import AutoClassifier
from demarcate.classifiers.auto.report import Report

__all__ = ["AutoClassifier", "Report"]
