"""A place for a benchmark to run in, and its table."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from deploy.servers import Stack


@contextmanager
def local_folder() -> Iterator[Path]:
    """A temporary folder, with the ledger in it."""
    with tempfile.TemporaryDirectory(prefix="unshade-benchmark-") as folder:
        Path(folder).chmod(0o711)  # PostgreSQL may run as another user
        with mock.patch.dict(os.environ, UNSHADE_DATABASE_URL=f"sqlite:///{folder}/ledger.sqlite"):
            yield Path(folder)


@contextmanager
def local_cluster() -> Iterator[tuple[Path, Stack]]:
    """New servers on loopback, named by the environment in place of any that the user has set."""
    with local_folder() as folder, Stack(folder / "servers") as stack:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(stack.environment(), UNSHADE_SCRATCH_URL=stack.s3.new_bucket())
        yield folder, stack


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(headings) + " |\n|" + "---|" * len(headings))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
