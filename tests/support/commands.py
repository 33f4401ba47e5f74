"""Runs unshade as its users do."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
from click.testing import CliRunner, Result

from deploy.service import Service
from unshade_orchestrator.cli import main
from unshade_storage.ledger import Ledger, LedgerUnreachableError, jobs, progress
from unshade_storage.ledger.progress import Progress
from unshade_worker import settings

UNSHADE = str(Path(sys.executable).with_name("unshade"))
PATIENCE = 300

_Found = TypeVar("_Found")


def with_faults(**variables: object) -> dict[str, str]:
    """The environment in which a process gets the faults of faults/sitecustomize.py."""
    folders = Path(__file__).with_name("faults"), Path(__file__).parents[2]
    path = os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path} | {name: str(value) for name, value in variables.items()}


def unshade(
    *words: object, code: int | None = 0, env: Mapping[str, str] = {}, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run a command, and insist on its exit `code` and on no traceback."""
    command = [UNSHADE, *map(str, words)]
    done = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True, **options)
    if code not in (None, done.returncode) or "Traceback" in done.stderr:
        raise AssertionError(f"{' '.join(command)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def in_process(*words: object, code: int = 0) -> Result:
    """Run a command that starts no process, without the cost of one."""
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def results(*job: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in in_process("results", *job, "--as", "jsonl").stdout.splitlines()]


def look(job: int | None = None) -> Progress:
    """What `unshade status` shows, without the cost of a process."""
    with closing(Ledger(settings.database_url())) as ledger, ledger.read() as db:
        return progress.of(db, jobs.find(db, job))


def until(condition: Callable[[], _Found | None], seconds: float = PATIENCE, pause: float = 0.1) -> _Found:
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(LedgerUnreachableError):
            if found := condition():
                return found
        time.sleep(pause)
    raise TimeoutError(f"still not so after {seconds} s")


def finished(job: int, seconds: float = PATIENCE) -> Progress:
    return until(lambda: now if (now := look(job)).state == "done" else None, seconds, 0.3)


class Command(Service):
    """A command in the background, in a process group of its own."""

    def __init__(self, name: str, folder: Path, *words: object, env: Mapping[str, str] = {}) -> None:
        super().__init__(name, folder, [UNSHADE, *words], env)

    @property
    def pid(self) -> int:
        assert self.process is not None
        return self.process.pid

    def signal_group(self, number: int) -> None:
        os.killpg(self.pid, number)

    def wait(self) -> int:
        assert self.process is not None
        return self.process.wait(PATIENCE)

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)


class Worker(Command):
    def __init__(self, name: str, folder: Path, *words: object, slots: int = 1, env: Mapping[str, str] = {}) -> None:
        super().__init__(name, folder, "worker", "--concurrency", slots, *words, env=env)

    def events(self, name: str) -> list[dict[str, Any]]:
        whole_lines = self.log.read_text().split("\n")[:-1]
        return [event for line in whole_lines if (event := json.loads(line))["event"] == name]

    def _answers(self) -> bool:
        return bool(self.events("ready"))
