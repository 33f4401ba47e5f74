"""A local web app in which to browse a job, correct its photos, and accept or restore them."""

from unshade_orchestrator.review.server import serve

__all__ = ["serve"]
