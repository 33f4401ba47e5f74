"""One cluster job that meets every fault, checked against an undisturbed `unshade run`.

python -m benchmarks.faults --data DIR [--staged]    # DIR has photos in input/ and their masks in mask/
"""

import argparse
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from benchmarks.rig.stage import local_cluster, print_table
from tests.support import photos
from tests.support.fault_run import FaultRun


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=2000)
    parser.add_argument("--longest", type=int, default=320, help="the photos are shrunk to this many pixels")
    parser.add_argument("--outage", type=float, default=30, help="seconds for which each server is down")
    parser.add_argument("--staged", action="store_true")
    args = parser.parse_args(words)
    with local_cluster() as (folder, stack):
        run = FaultRun(folder, stack.redis, stack.postgres, stack.s3, args.outage)
        figures = run.run(islice(photos.real(args.data, args.longest), args.photos), staged=args.staged)
    print_table(["form", *figures], [["staged" if args.staged else "fused", *figures.values()]])


if __name__ == "__main__":
    main()
