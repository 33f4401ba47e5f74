"""The words that Tesseract reads on shaded pages, after unshade and after the usual recipe.

    python -m benchmarks.documents [--model FILE]

It needs the program `tesseract` with its English data.
"""

import argparse
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

import unshade
from tests.support import demo, pages
from unshade.ops.arrays import Array

PRINTED = f"Light and shadow {demo.PAGE}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="a detector other than the shipped one")
    model = parser.parse_args().model
    if not shutil.which("tesseract"):
        parser.error("tesseract is not installed")
    treatments: dict[str, Callable[[Array], Array]] = {"Untreated": np.asarray, "Usual recipe": usual_recipe}
    for name in ("default", "document"):
        recipe = unshade.Recipe.preset(name)
        treatments[f"`{name}`"] = partial(_processed, recipe=recipe.with_model(model) if model else recipe)
    print(f"| Shadow | {' | '.join(treatments)} |\n" + "|---" * (len(treatments) + 1) + "|")
    sheets = ((demo.page(), demo.ROOM), (pages.form(), demo.SKY))
    for kind, cover in pages.covers().items():
        photos = [pages.photographed(sheet, cover, ambient) for sheet, ambient in sheets]
        shares = (np.mean([share_read(treat(photo)) for photo in photos]) for treat in treatments.values())
        print(f"| {kind} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def usual_recipe(photo: Array) -> Array:
    """Dilate, median blur, divide."""
    return cv2.divide(photo, cv2.medianBlur(cv2.dilate(photo, np.ones((7, 7), np.uint8)), 21), scale=255)


def share_read(photo: Array) -> float:
    """The share of the printed words that Tesseract gives back, in any order."""
    file = cv2.imencode(".bmp", photo[..., ::-1])[1].tobytes()
    command, one_thread = ["tesseract", "-", "-", "--dpi", "150"], os.environ | {"OMP_THREAD_LIMIT": "1"}
    read = subprocess.run(command, input=file, env=one_thread, capture_output=True, check=True).stdout.decode()
    return (_words(read) & _words(PRINTED)).total() / _words(PRINTED).total()


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[a-z]+", text.lower()))


def _processed(photo: Array, recipe: unshade.Recipe) -> Array:
    return unshade.process(photo, recipe).image


if __name__ == "__main__":
    main()
