"""Recognises an original that lies where an output would go."""

from pathlib import PurePath
from typing import NamedTuple

from unshade_storage.ledger.outputs import Record
from unshade_storage.objects import MissingError, Store, StoreError, open_store


class Original(NamedTuple):
    """A source file as it was read."""

    path: str
    version: str
    sha256: str


def lies_in(folders: tuple[str, ...], store: Store, name: str) -> bool:
    file = open_store(store.locate(name))
    return any(open_store(folder).prefix_of(file) is not None for folder in folders)


def is_source_of(record: Record, store: Store, name: str) -> bool:
    """Whether `name` is the very file that `record`'s output was made from, and no copy of it."""
    there, here = open_store(record.source).locate(record.source_path), store.locate(name)
    names = PurePath(there).name, PurePath(here).name
    folders = (open_store(file.removesuffix(name)) for file, name in zip((there, here), names, strict=True))
    return names[0] == names[1] and next(folders).prefix_of(next(folders)) == ""


def is_in_its_place(record: Record) -> bool:
    """Whether the original that `record`'s output was made from is surely still where it was."""
    try:
        return open_store(record.source).digest(record.source_path)[0] == record.source_sha256
    except StoreError:
        return False


def may_exist(record: Record) -> bool:
    """Whether there may still be a file where `record`'s output came from."""
    try:
        return open_store(record.source).stat(record.source_path) is not None
    except StoreError as error:
        return not isinstance(error, MissingError)
