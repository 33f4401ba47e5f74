"""One self-contained page that shows what a job did."""

from unshade_orchestrator.report.page import Report, build
from unshade_orchestrator.report.place import place_for

__all__ = ["Report", "build", "place_for"]
