"""The time, memory and size of `unshade report` on made-up ledgers of ten thousand and a million photos.

The gallery's photos are real files of 12 megapixels, full of noise, which is the worst case for the page's size.
"""

import argparse
import os
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from deploy.servers import Postgres
from tests.support.commands import UNSHADE
from tests.support.finished_job import make_job
from unshade_storage.ledger import Ledger


def _measure(url: str, page: Path) -> str:
    start, peak, cpu = time.perf_counter(), 0, 0.0
    env = os.environ | {"UNSHADE_DATABASE_URL": url}
    with psutil.Popen([UNSHADE, "report", "--output", str(page)], env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.02)
    return (
        f"{time.perf_counter() - start:.1f} s | {cpu:.1f} s | {peak / 1e6:.0f} MB | {page.stat().st_size / 1e6:.1f} MB"
    )


def _row(name: str, url: str, folder: Path, count: int) -> None:
    folder.mkdir()
    with closing(Ledger(url)) as ledger:
        make_job(ledger, folder, count, 4000)
    print(f"| {name} | {count:,} | {_measure(url, folder / 'report.html')} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[10_000, 1_000_000])
    counts = parser.parse_args().photos
    print("| Ledger | Photos | Time | The command's CPU time | Peak memory | Page |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o711)  # PostgreSQL may run as another user
        for count in counts:
            _row("SQLite", f"sqlite:///{folder}/{count}.sqlite", folder / f"sqlite-{count}", count)
        with Postgres(folder) as server:
            for count in counts:
                _row("PostgreSQL", server.new_database(), folder / f"postgresql-{count}", count)


if __name__ == "__main__":
    main()
