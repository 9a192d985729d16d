"""The report of an ungauged study."""

from orchestrator.report.ungauged.sections import evidence, page

__all__ = ["evidence", "page"]
