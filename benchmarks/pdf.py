"""Time and memory of `unshade run` on a short and a long scanned PDF: `python -m benchmarks.pdf [PAGES...]`."""

import argparse
import io
import os
import tempfile
from pathlib import Path

import pikepdf
from PIL import Image

from benchmarks.rig.costs import cost
from tests.support import pages
from tests.support.commands import UNSHADE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[5, 500], metavar="PAGES")
    counts = parser.parse_args().counts
    sheet = io.BytesIO()
    Image.fromarray(pages.photographed(pages.form(), pages.covers()["hand"])).save(sheet, "PDF", quality=95)
    print("| Pages | File | Result | CPU time | Peak memory |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UNSHADE_DATABASE_URL"] = f"sqlite:///{folder}/ledger.sqlite"
        for count in counts:
            source, dest = Path(folder, f"{count}.pdf"), Path(folder, f"{count}-clean.pdf")
            with pikepdf.new() as book:
                for _ in range(count):  # Opened anew, so that each page has an image of its own.
                    with pikepdf.open(sheet) as one:
                        book.pages.extend(one.pages)
                book.save(source)
            took = cost(UNSHADE, "run", source, dest, "--preset", "document")
            sizes = " | ".join(f"{each.stat().st_size / 1e6:.0f} MB" for each in (source, dest))
            print(f"| {count} | {sizes} | {took.cpu:.0f} s | {took.memory / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
