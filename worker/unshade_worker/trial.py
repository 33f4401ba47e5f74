"""Tries photos for their cost, and writes nothing."""

import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from unshade.errors import UnshadeError
from unshade_storage.objects import Entry, StoreError
from unshade_worker import child
from unshade_worker.contents import size_of
from unshade_worker.fetch import missing_mask, read_source
from unshade_worker.spec import Spec
from unshade_worker.stores import Stores


class Cost(NamedTuple):
    seconds: float
    bytes_read: int
    bytes_written: int


def serve(pipe: "Connection[Cost | None, None]", spec: Spec, photos: list[Entry]) -> None:
    """In a process of its own, send each photo's cost, or None if it fails. None also follows each warming up."""
    child.serve_parent()
    child.load_image_library()
    from unshade_worker import compiling

    stores, warm = Stores(spec), False
    for photo in photos:
        cost = None
        with suppress(UnshadeError, StoreError):
            compiled: list[bool] = []
            with compiling.watched(compiled.append):
                cost = _cost(stores, photo)
            if compiled or not warm:  # a job loads its models and kernels only once
                pipe.send(None)
                cost, warm = _cost(stores, photo), True
        pipe.send(cost)


def _cost(stores: Stores, photo: Entry) -> Cost:
    from unshade import files

    start = time.perf_counter()
    inputs = read_source(stores, photo.key, photo.size)
    if stores.masks and not inputs.mask_version:
        raise missing_mask(stores.masks, photo.key)
    if inputs.mosaic:
        return Cost(time.perf_counter() - start + inputs.mosaic.estimate_seconds(), photo.size, photo.size)
    assert inputs.data is not None
    recipe, options = stores.spec.recipe, stores.spec.options
    rendered = files.render(
        inputs.data, recipe, options, mask=inputs.mask, later_masks=inputs.later_masks, large_output=inputs.large_output
    )
    written = size_of(rendered.content or inputs.data) + sum(map(len, rendered.layers.values()))
    return Cost(time.perf_counter() - start, size_of(inputs.data), written)
