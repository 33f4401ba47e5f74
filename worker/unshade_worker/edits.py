"""Whether a changed source file is an edit of the one that an output was made from, or another file of its name."""

from contextlib import suppress

from unshade.errors import PhotoError
from unshade.mosaic.source import opener_of
from unshade.output import OutputOptions, why_not_a_photo
from unshade_storage.objects import Store
from unshade_storage.objects.store import CHUNK
from unshade_worker.contents import Content, comparable, stored

_SAMPLES, _SAMPLE_BYTES = 16, 48
_NO_PICTURE = 128
"""A file of fewer bytes that cannot be decoded holds nothing to lose."""


def is_edit(
    source: Store,
    path: str,
    dest: Store,
    name: str,
    options: OutputOptions,
    result: Content | None = None,
    *,
    unrelit: bool = False,
) -> bool:
    """Compare `path` in `source`, and its `result` if it has one, with the earlier output `name` in `dest`."""
    if why_not_a_photo(path, options) is None:
        from unshade_worker import likeness

        with suppress(PhotoError):
            earlier, data = (comparable(stored(*each), options) for each in ((dest, name), (source, path)))
            relit = comparable(opener_of(result), options) if result else data
            return likeness.is_edit(earlier, data, relit, options, unrelit=unrelit)
        if (entry := dest.stat(name)) and entry.size < _NO_PICTURE:
            return True
    return _holds_most_of(source, path, _samples(dest, name))


def _samples(store: Store, name: str) -> list[bytes]:
    """Short runs of bytes from all over a file. Padding is left out, as any file may have it."""
    with store.seekable(name) as file:
        size = file.seek(0, 2)
        length = min(_SAMPLE_BYTES, max(size // 8, 4))
        samples = []
        for number in range(_SAMPLES if size else 0):
            file.seek(max(size - length, 0) * number // (_SAMPLES - 1))
            samples.append(file.read(length))
    return [sample for sample in samples if len(set(sample)) > 2] or samples


def _holds_most_of(store: Store, path: str, samples: list[bytes]) -> bool:
    """They may be anywhere in it, since new tags shift what follows them."""
    missing, tail = samples, b""
    with store.open(path) as (stream, _):
        while missing and (chunk := stream.read(CHUNK)):
            window = tail + chunk
            missing, tail = [sample for sample in missing if sample not in window], window[-_SAMPLE_BYTES:]
    return len(missing) <= len(samples) / 2
