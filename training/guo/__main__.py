"""Train the paired-regions detector: python -m training.guo --data DIR

DIR holds input/ and mask/, whose files pair up by stem and are white in shadow; or it holds several such sets. If it
also has surfaces/polyhaven or surfaces/kth-tips, with photos free of shadows, synthetic shadows on those are added.
"""

import argparse
from pathlib import Path

from training.guo import examples, fitting


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--sets", nargs="+", default=["sbu", "uiuc"], help="folders in DIR (default: sbu uiuc)")
    parser.add_argument("--synthetic", type=int, default=150, help="how many photos to render (default: 150)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("runs/paired-regions.npz"))
    options = parser.parse_args(arguments)

    folders = [options.data] if (options.data / "input").is_dir() else [options.data / name for name in options.sets]
    files = [file for folder in folders for file in examples.labelled_in(folder)]
    options.output.parent.mkdir(parents=True, exist_ok=True)
    codebooks = fitting.fit_codebooks(files, options.seed)
    described = [
        *examples.photographed(files, codebooks),
        *examples.rendered(options.data, files, codebooks, options.synthetic, options.seed),
    ]
    fitting.fit(described, codebooks, options.seed).save(options.output)
    print(f"{options.output}: fitted on {len(files)} photos and {len(described) - len(files)} synthetic ones")


if __name__ == "__main__":
    main()
