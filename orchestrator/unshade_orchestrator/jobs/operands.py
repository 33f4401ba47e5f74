"""What SOURCE and DEST stand for: a folder, a photo or several of either, and a folder or one file."""

import os
import posixpath
from pathlib import Path, PurePath
from typing import NamedTuple

from msgspec.structs import replace

from unshade.output import OutputOptions, format_by_name, why_not_a_photo
from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.jobs import earlier_jobs
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger, outputs
from unshade_storage.objects import FolderStore, Store, open_source, open_store
from unshade_worker.spec import Place

_FORGOTTEN = "If you left DEST out, add it; if not, name it with --dest"


class Source(NamedTuple):
    """A folder, or the file `key` in one."""

    store: Store
    key: str | None

    @property
    def url(self) -> str:
        return self.store.url if self.key is None else self.store.locate(self.key)


class Operands(NamedTuple):
    sources: list[Source]
    root: Store
    """The nearest folder that holds all the sources. DEST gets the tree below it."""
    dest: Store
    name: str | None = None
    """The file in `dest`, if DEST is one."""

    @property
    def folders(self) -> list[Store]:
        return [source.store for source in self.sources if source.key is None]

    @property
    def photo(self) -> str | None:
        """The only source, if that is a file."""
        return self.sources[0].key if len(self.sources) == 1 else None

    @property
    def is_one_folder(self) -> bool:
        return len(self.sources) == len(self.folders) == 1


def resolve(request: Request, ledger: Ledger) -> Operands:
    dest = open_store(request.dest)
    given = {source.url: source for source in (Source(*open_source(url)) for url in request.sources)}
    # `run */ clean/` finds its own DEST the second time.
    sources = [source for url, source in given.items() if url != dest.url] or list(given.values())
    if len(sources) == 1 and sources[0].key and _names_a_file(request.dest):
        return _to_file(request, ledger, sources[0])
    found = Operands(sources, _root(sources), dest)
    if len(sources) > 1:
        _check_several(request, ledger, found)
    return found


def paths_of(found: Operands, ledger: Ledger, leave_out: list[Store]) -> list[str]:
    """The files of several sources, relative to their root."""
    paths = []
    for store, key in found.sources:
        keys = [key] if key else _listed(store, ledger, leave_out)
        prefix = found.root.prefix_of(store) or ""
        paths += [posixpath.join(prefix, key) for key in keys]
    return list(dict.fromkeys(paths))


def with_format_of(name: str, photo: str, options: OutputOptions) -> OutputOptions:
    """The options that make `photo` into a file that deserves the extension of `name`."""
    if options.format not in ("same", format_by_name(name)):
        raise WrongCallError(f"--format {options.format} does not fit the name {name}: leave --format out")
    if format_by_name(name) == format_by_name(photo):
        return options
    from unshade.files import with_format

    return with_format(replace(options, format="same"), Path(photo), Path(name))


def _names_a_file(dest: str) -> bool:
    return bool(format_by_name(dest)) and not Path(dest).is_dir()


def _to_file(request: Request, ledger: Ledger, source: Source) -> Operands:
    folder, name = os.path.split(request.dest)
    dest = open_store(folder or ".")
    if source.store.prefix_of(dest) == "" and Place("", True).key(name) == Place("", True).key(str(source.key)):
        raise WrongCallError(f"{request.dest} is the original, which is never written over: name another file")
    if not request.dest_is_sure and dest.stat(name) and not _is_an_output(ledger, dest, name):
        raise WrongCallError(f"{request.dest} exists, and is no output of unshade. {_FORGOTTEN}, and add --overwrite")
    return Operands([source], source.store, dest, name)


def _is_an_output(ledger: Ledger, dest: Store, name: str) -> bool:
    with ledger.read() as db:
        key = Place(dest.url, bool(outputs.ignores_case(db, dest.url))).key(name)
        record = outputs.records(db, outputs.destination(db, dest.url) or 0, [key]).get(key)
    return record is not None and record.owned


def _root(sources: list[Source]) -> Store:
    stores = list({source.store.url: source.store for source in sources}.values())
    if len(stores) == 1:
        return stores[0]
    if len({PurePath(s.url).drive if isinstance(s, FolderStore) else s.url.split("/")[2] for s in stores}) > 1:
        raise WrongCallError("the sources of one job must share a bucket or a drive: give a command for each")
    if isinstance(stores[0], FolderStore):
        return open_store(os.path.commonpath([store.url for store in stores]))
    return open_store("s3://" + posixpath.commonpath([store.url.removeprefix("s3://") for store in stores]))


def _check_several(request: Request, ledger: Ledger, found: Operands) -> None:
    dest = found.dest
    if _names_a_file(request.dest) or dest.as_file():
        raise WrongCallError(f"several sources need a folder as DEST, and {request.dest} is none: add one at the end")
    for store in found.folders:
        store.check()
    for source in found.sources if found.root.prefix_of(dest) else ():
        if dest.prefix_of(source.store) is not None:
            raise WrongCallError(f"DEST holds {source.url}, one of the sources: leave that out, or use another DEST")
    if request.dest_is_sure or not found.folders or not found.root.prefix_of(dest):
        return
    # A glob's last match would be a folder of photos beside the others.
    with ledger.read() as db:
        known = outputs.destination(db, dest.url) is not None
    if not known and _holds_photos(dest):
        raise WrongCallError(f"{request.dest} holds photos, and was never a DEST. {_FORGOTTEN}")


def _holds_photos(store: Store) -> bool:
    if isinstance(store, FolderStore) and not Path(store.url).is_dir():
        return False
    return any(why_not_a_photo(entry.key) is None for page in store.pages() for entry in page.entries)


def _listed(folder: Store, ledger: Ledger, leave_out: list[Store]) -> list[str]:
    sieve = earlier_jobs.without_outputs(ledger, folder)
    nested = [prefix for store in leave_out if (prefix := folder.prefix_of(store))]
    return [entry.key for page in folder.pages(leave_out=nested) for entry in sieve(page.entries)]
