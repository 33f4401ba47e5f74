"""How many photos this machine, or this container, can work on at once."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

from unshade_worker import settings

MEMORY_PER_PROCESS = 450 << 20
"""Enough for the libraries, the models and a small photo."""
LEAST_SPARE = 600 << 20
"""Kept for large photos, which queue for it."""


def default_workers(root: Path = Path("/")) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [_cpu_quota(group) for group in _control_groups(root)]
    return max(1, min(cpus, *filter(None, quotas), (_memory(root) - LEAST_SPARE) // MEMORY_PER_PROCESS))


def spare_memory(processes: int) -> int:
    """Ask before they start."""
    return max(0, _memory(Path("/")) - processes * MEMORY_PER_PROCESS)


def _memory(root: Path) -> int:
    names = "memory.max", "memory.limit_in_bytes"
    limits = [_number(group / name) for group in _control_groups(root) for name in names]
    return settings.memory() or min([psutil.virtual_memory().available, *filter(None, limits)])


def _control_groups(root: Path) -> list[Path]:
    """This process's control groups and those above them, in versions 1 and 2. Other systems have none."""
    mount, groups = root / "sys/fs/cgroup", []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = Path(path.lstrip("/"))
            groups += [mount / controllers / folder for folder in (own, *own.parents)]
    return groups


def _cpu_quota(group: Path) -> int | None:
    quota = _number(group / "cpu.max") or _number(group / "cpu.cfs_quota_us")
    period = _number(group / "cpu.max", 1) or _number(group / "cpu.cfs_period_us")
    return math.ceil(quota / period) if quota and period else None


def _number(file: Path, word: int = 0) -> int | None:
    """None where there is no limit, which is spelt "max" or -1."""
    with suppress(OSError, IndexError):
        text = file.read_text().split()[word]
        return int(text) if text.isdigit() else None
    return None
