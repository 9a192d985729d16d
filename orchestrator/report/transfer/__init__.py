"""The report of a transfer study."""

from orchestrator.report.transfer.sections import evidence, page

__all__ = ["evidence", "page"]
