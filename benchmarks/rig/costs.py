"""What a command takes of time and memory."""

import os
import subprocess
import sys
from typing import NamedTuple

from unshade_worker.child import ONE_THREAD

_GO_BETWEEN = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * unit)
sys.exit(bool(status))
"""
"""A child's peak memory starts at its parent's, so the parent must be small."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float
    """The peak of the largest process, in bytes."""

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"

    def over(self, other: "Cost") -> str:
        return f"{self.wall / other.wall:.2f}× ({self.cpu / other.cpu:.2f}× the CPU)"


def cost(*command: object, repeats: int = 1) -> Cost:
    """The least that the command and its children took, each on one thread."""
    words = [sys.executable, "-c", _GO_BETWEEN, *map(str, command)]
    one_thread = os.environ | ONE_THREAD | {"OPENCV_FOR_THREADS_NUM": "1"}
    runs = [subprocess.run(words, capture_output=True, text=True, env=one_thread) for _ in range(repeats)]
    if failed := [run.stderr for run in runs if run.returncode]:
        raise SystemExit(failed[0])
    return Cost(*map(min, zip(*(map(float, run.stdout.split()) for run in runs), strict=True)))
