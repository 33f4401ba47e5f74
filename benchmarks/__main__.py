"""Every benchmark of speed and memory, each in a process of its own: `python -m benchmarks [--data DIR]`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

# Where in the data folder each finds real photos. Without one, they draw their own.
BENCHMARKS = {
    "speed": ".",
    "formats": None,
    "interfaces": None,
    "memory": None,
    "matting": "dev/uiuc/input",
    "glare": None,
    "bhattacharyya": None,
    "run": "dev/sbu",
    "cluster": "dev/sbu",
    "ledger": None,
    "report": None,
    "evaluate": None,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name, photos in BENCHMARKS.items():
        print(f"\n## {name}\n", flush=True)
        options = ["--data", str(data / photos)] if data and photos else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], env=one_thread, check=True)


if __name__ == "__main__":
    main()
