"""A counted study as one page that needs no other file, to read and to print."""

from demarcate.report.page import write_report

__all__ = ["write_report"]
