"""A store in a folder, on a local disk or a shared mount."""

import os
import secrets
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

from unshade_storage.objects import staging
from unshade_storage.objects.errors import MissingError, RefusedError, UnreachableError, from_os_error
from unshade_storage.objects.store import CHUNK, Entry, ListingPage, Readable, Store, check_key
from unshade_storage.objects.walk import LEADS_OUTSIDE, NOT_A_FILE, Walk, plain_file, same_folder, version_of


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self.url = str(self._root)

    def locate(self, key: str) -> str:
        return str(self._root / key)

    def prefix_of(self, other: Store) -> str | None:
        if not isinstance(other, FolderStore):
            return None
        for folder in (other._root, *other._root.parents):
            if same_folder(folder, self._root):
                return "/".join(other._root.relative_to(folder).parts)
        return None

    def as_file(self) -> tuple[Store, str] | None:
        with _explained(f"read {self.url}"):
            return (FolderStore(self._root.parent), self._root.name) if self._root.is_file() else None

    def check(self) -> None:
        with _explained(f"list {self.url}"):
            if not self._root.exists():
                raise MissingError(f"{self.url} does not exist")
            os.scandir(self._root).close()

    def check_writable(self) -> None:
        if self.as_file():
            raise RefusedError(f"{self.url} is a file, not a folder")
        with self._probe():
            pass

    def ignores_case(self) -> bool:
        with self._probe() as probe:
            return (self._root / probe.parent.name.upper()).exists()

    def pages(
        self, token: str | None = None, *, leave_out: Collection[str] = (), size: int = 1000
    ) -> Iterator[ListingPage]:
        entries = Walk(self._root, leave_out).after(token and unquote(token, errors="surrogatepass"))
        with _explained(f"list {self.url}"):
            while len(page := list(islice(entries, size))) == size:
                yield ListingPage(page, quote(page[-1].key, errors="surrogatepass"))
        yield ListingPage(page, None)

    def stat(self, key: str) -> Entry | None:
        with _explained(f"read {self.locate(key)}"):
            try:
                status = self._path(key).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None
        if not stat.S_ISREG(status.st_mode):
            raise RefusedError(f"{self.locate(key)} {NOT_A_FILE}")
        return Entry(key, status.st_size, version_of(status))

    def versions(self, keys: Sequence[str]) -> dict[str, str]:
        base = self.url + os.sep
        return {key: version_of(status) for key in keys if (status := plain_file(base + key))}

    def seekable(self, key: str) -> BinaryIO:
        with _explained(f"read {self.locate(key)}"), suppress(FileNotFoundError):
            if self.stat(key):  # opening a pipe would wait for ever
                return (self._root / key).open("rb")
        self._require_root()
        raise MissingError(f"{self.locate(key)} does not exist")

    @contextmanager
    def open(self, key: str, version: str | None = None) -> Iterator[tuple[Readable, Entry]]:
        with self.seekable(key) as file:
            reader = _Reader(file, self, key)
            if version not in (None, reader.entry.version):
                raise self._changed(key)
            yield reader, reader.entry

    def put(self, key: str, stream: Readable, size: int, content_type: str | None, expect: str) -> str:
        with _explained(f"write {self.locate(key)}"):
            target = self._entry_path(key)
            self._require_root()
            with staging.staged(target) as path:
                try:
                    version = _fill(path, stream)
                    staging.evict_rivals(path)
                    self._require(key, expect)
                    path.replace(target)
                except FileNotFoundError:
                    self._require(key, expect)
                    raise UnreachableError(f"another process is writing {self.locate(key)}") from None
        return version

    def delete(self, key: str) -> None:
        with _explained(f"delete {self.locate(key)}"):
            self._entry_path(key).unlink(missing_ok=True)

    def clear(self, prefix: str) -> None:
        with _explained(f"delete {self.locate(prefix)}"), suppress(FileNotFoundError):
            shutil.rmtree(self._path(prefix))

    def sweep(self, older_than: float) -> int:
        with _explained(f"list {self.url}"):
            return staging.sweep(self._root, older_than)

    @contextmanager
    def _probe(self) -> Iterator[Path]:
        with _explained(f"write to {self.url}"), staging.staged(self._root / secrets.token_hex()) as probe:
            probe.write_bytes(b"probe")
            yield probe

    def _require_root(self) -> None:
        """Else a worker that lacks the mount would find every photo gone, or write to its own disk."""
        if not self._root.is_dir():
            raise UnreachableError(f"the folder {self.url} is not there; is it mounted on this machine?")

    def _path(self, key: str) -> Path:
        """Where `key` really leads, which must be inside the root."""
        check_key(key)
        path = Path(os.path.realpath(self._root / key))
        if not path.is_relative_to(self._root):
            raise RefusedError(f"{self.locate(key)} {LEADS_OUTSIDE}")
        return path

    def _entry_path(self, key: str) -> Path:
        """The name to replace or delete. If that is a link, the link goes and the file behind it stays."""
        self._path(key)
        folder, _, name = key.rpartition("/")
        return (self._path(folder) if folder else self._root) / name


class _Reader:
    """Reads an open file, and notices when someone edits it in place meanwhile."""

    def __init__(self, file: BinaryIO, store: FolderStore, key: str) -> None:
        self._file, self._store = file, store
        status = os.fstat(file.fileno())
        self.entry = Entry(key, status.st_size, version_of(status))

    def read(self, size: int = -1, /) -> bytes:
        with _explained(f"read {self._store.locate(self.entry.key)}"):
            data = self._file.read(size)
            if version_of(os.fstat(self._file.fileno())) != self.entry.version:
                raise self._store._changed(self.entry.key)
        return data


def _fill(path: Path, stream: Readable) -> str:
    """Write a new file through to the disk, and return the version that it keeps when renamed."""
    with path.open("xb") as file:
        while chunk := stream.read(CHUNK):
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    # The kernel's own stamp is coarse enough for two writes to share it. Some mounts allow no other.
    with suppress(PermissionError):
        os.utime(path, ns=(time.time_ns(),) * 2)
    return version_of(path.stat())


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise from_os_error(error, action) from error
