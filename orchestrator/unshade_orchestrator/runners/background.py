"""Carries a job out in another process, which keeps going however slowly its results are read.

It is a fresh interpreter, so the caller's script needs no `__main__` guard, and keeps its own signal handlers.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Thread

from unshade_orchestrator.errors import OutageError
from unshade_orchestrator.jobs import control
from unshade_orchestrator.runners.local import LocalRun
from unshade_orchestrator.runners.pool import Pool
from unshade_storage.ledger import Ledger, jobs
from unshade_storage.ledger.jobs import Job
from unshade_worker import settings


@contextmanager
def running(ledger: Ledger, job: Job, workers: int | None) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving stops the job as Ctrl-C would. So does this process's death, which closes the other's input."""
    command = [sys.executable, "-P", "-m", __name__, str(job.id), str(workers or 0)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            reason = None if process.poll() is None else "its process died"
            process.terminate()
            process.wait()
            control.leave(ledger, job.id, str(job.runner), reason)


def _serve(job_id: int, workers: int) -> None:
    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGTERM)

    Thread(target=stop_when_orphaned, daemon=True).start()
    with closing(Ledger(settings.database_url())) as ledger:
        with ledger.read() as db:
            runner = jobs.find(db, job_id).runner
        with suppress(OutageError):  # the job's reason has it
            LocalRun(ledger, job_id, Pool(runner, workers)).finish(lambda now: None)


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
