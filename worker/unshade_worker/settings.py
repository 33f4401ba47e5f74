"""The settings that come from the environment."""

import math
import os

from platformdirs import user_state_path

FUSED = "fused"
"""The queue of tasks that run all four stages."""
QUEUES = (FUSED, "despecular", "detect", "matte", "relight")


class SettingsError(Exception):
    """A variable is missing or wrong. The message names it, and never holds its value."""


def database_url() -> str:
    return os.environ.get("UNSHADE_DATABASE_URL") or f"sqlite:///{user_state_path('unshade', False) / 'ledger.sqlite'}"


def broker_url() -> str:
    url = os.environ.get("UNSHADE_BROKER_URL", "")
    if not url.startswith(("redis://", "rediss://")):
        raise SettingsError("set UNSHADE_BROKER_URL to the cluster's Redis: redis://:PASSWORD@HOST:6379/0")
    return url


def scratch_url() -> str:
    if url := os.environ.get("UNSHADE_SCRATCH_URL"):
        return url
    raise SettingsError("--staged needs UNSHADE_SCRATCH_URL: a folder or s3://bucket/prefix that all workers share")


def memory() -> int | None:
    """The bytes that a run or a worker may take, where the user has said."""
    given = os.environ.get("UNSHADE_MEMORY_MB", "").strip()
    if given and not (given.isascii() and given.isdigit() and len(given) < 10 and int(given)):
        raise SettingsError("UNSHADE_MEMORY_MB must be a whole number of megabytes, such as 8000")
    return int(given) << 20 if given else None


def lease_seconds() -> float:
    """How long a silent worker keeps its work."""
    try:
        seconds = float(os.environ.get("UNSHADE_LEASE_SECONDS") or 20)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 3600:
        raise SettingsError("UNSHADE_LEASE_SECONDS must be a number from 1 to 3600")
    return seconds
