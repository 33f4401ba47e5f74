"""A store in a folder, on a local disk or a shared mount."""

import errno
import os
import secrets
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import quote, unquote

from unshade_storage.objects import landmarks, staging
from unshade_storage.objects.errors import MissingError, RefusedError, UnmountedError, UnreachableError, from_os_error
from unshade_storage.objects.names import fitted
from unshade_storage.objects.permissions import OPEN, PRIVATE, Permissions
from unshade_storage.objects.store import CHUNK, Entry, ListingPage, Origin, Readable, Store, check_key
from unshade_storage.objects.walk import LEADS_OUTSIDE, NOT_A_FILE, Walk, plain_file, same_folder, version_of


class FolderStore(Store):
    def __init__(self, root: Path, survey: str | None = None) -> None:
        self._root = Path(os.path.realpath(root))
        self.url = str(self._root)
        self._landmarks = landmarks.parse(survey)

    def locate(self, key: str) -> str:
        return str(self._root / fitted(self._root, key))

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

    def check(self, *, may_be_empty: bool = False) -> None:
        self._require_landmarks()
        with _explained(f"list {self.url}"):
            if not self._root.exists():
                raise MissingError(f"{self.url} does not exist")
            os.scandir(self._root).close()

    def check_writable(self, source: Store | None = None) -> None:
        self._require_landmarks()
        if self.as_file():
            raise RefusedError(f"{self.url} is a file, not a folder")
        with _explained(f"write to {self.url}"):
            if not self._root.exists():
                self._root.parent.mkdir(parents=True, exist_ok=True)
                _permissions(source, "", self._root).make_folder(self._root)
        with self._probe():
            pass

    def survey(self) -> str:
        with _explained(f"list {self.url}"):
            return landmarks.survey(self._root)

    def is_as_surveyed(self) -> bool:
        """Whether the root is the very folder of the survey, and not just one of its name."""
        with _explained(f"list {self.url}"):
            return any(mark.folder == self.url and mark.inode == self._root.stat().st_ino for mark in self._landmarks)

    def check_mounted(self, survey: str | None) -> None:
        with _explained(f"list {self.url}"):
            for point in (mark.mount_point for mark in landmarks.parse(survey) if mark.left_a_bare_mount_point()):
                raise UnmountedError(
                    f"the last job on {self.url} found a disk at {point}, and there is none now: mount it, "
                    f"or put any file in {point} to use that folder as it is"
                )

    def ignores_case(self) -> bool:
        with self._probe() as probe:
            return (self._root / probe.parent.name.upper()).exists()

    def pages(
        self, token: str | None = None, *, leave_out: Collection[str] = (), size: int = 1000
    ) -> Iterator[ListingPage]:
        self._require_landmarks()
        entries = Walk(self._root, leave_out).after(token and unquote(token, errors="surrogatepass"))
        with _explained(f"list {self.url}"):
            while len(page := list(islice(entries, size))) == size:
                self._require_landmarks()  # the walk takes files that vanish for deleted
                yield ListingPage(page, quote(page[-1].key, errors="surrogatepass"))
        self._require_landmarks()
        yield ListingPage(page, None)

    def stat(self, key: str) -> Entry | None:
        with _explained(f"read {self.locate(key)}"):
            try:
                status = self._path(key).stat()
            except (FileNotFoundError, NotADirectoryError):
                self._require_landmarks(key)
                return None
        if not stat.S_ISREG(status.st_mode):
            raise RefusedError(f"{self.locate(key)} {NOT_A_FILE}")
        return Entry(key, status.st_size, version_of(status))

    def date(self, key: str) -> int:
        with self._reading(key):
            return self._path(key).stat().st_mtime_ns

    def versions(self, keys: Sequence[str]) -> dict[str, str]:
        root, base = self._root, self.url + os.sep
        found = ((key, plain_file(base + key) or plain_file(base + fitted(root, key))) for key in keys)
        return {key: version_of(status) for key, status in found if status}

    def seekable(self, key: str) -> BinaryIO:
        with self._reading(key):
            self.stat(key)  # it refuses a pipe, whose opening would wait for ever
            return self._path(key).open("rb")

    @contextmanager
    def open(self, key: str, version: str | None = None) -> Iterator[tuple[Readable, Entry]]:
        with self.seekable(key) as file:
            reader = _Reader(file, self, key)
            self._check_version(reader.entry, version)
            yield reader, reader.entry

    def put(
        self, key: str, stream: Readable, size: int, content_type: str | None, expect: str, origin: Origin | None
    ) -> str:
        with _explained(f"write {self.locate(key)}"):
            target = self._entry_path(key)
            self._require_root(key)
            allowed = _permissions(origin.store, origin.key, target) if origin else PRIVATE
            with suppress(FileNotFoundError):
                allowed &= Permissions.of(target, seen_from=target)
            self._make_folders(key, origin)
            with staging.staged(target) as path:
                try:
                    staged = _fill(path, stream, allowed, origin.date() if origin else None)
                    staging.evict_rivals(path)
                    self._require_root(key)
                    self._require(key, expect)
                    path.replace(target)
                    # Renaming changes the version. If a rival has replaced the file since, its version is not ours.
                    return version_of(placed if os.path.samestat(placed := target.stat(), staged) else staged)
                except FileNotFoundError:
                    self._require_root(key)
                    self._require(key, expect)
                    raise UnreachableError(f"another process is writing {self.locate(key)}") from None

    def align(self, key: str, origin: Origin, version: str) -> str:
        with self._reading(key):
            status = plain_file(str(path := self._entry_path(key)))
            # Under another name, a linked file may be an original.
            if status is None or status.st_nlink > 1 or version_of(status) != version:
                return version
            with _if_the_disk_allows():
                _permissions(origin.store, origin.key, path).narrow(path)
            if (date := origin.date()) not in (None, status.st_mtime_ns):
                _set_date(path, date)
            return version_of(path.stat())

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

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        with _explained(f"read {self.locate(key)}"):
            try:
                yield
            except (FileNotFoundError, NotADirectoryError):
                self._require_root(key)
                raise MissingError(f"{self.locate(key)} does not exist") from None

    def _require_root(self, key: str) -> None:
        """Else a worker that lacks the mount would find every photo gone, or write to its own disk."""
        if not self._root.is_dir():
            raise _unmounted(self.url)
        self._require_landmarks(key)

    def _require_landmarks(self, key: str | None = None) -> None:
        """Those on the way to `key`, or all."""
        for mark in self._landmarks:
            with _explained(f"list {mark.folder}"):
                if (key is None or (self._root / key).is_relative_to(mark.folder)) and not mark.stands():
                    raise _unmounted(mark.folder)

    def _make_folders(self, key: str, origin: Origin | None) -> None:
        """A folder that stands for one of the origin's is no more open than that."""
        for prefix in map(str, reversed(PurePosixPath(key).parents[:-1])):
            if not (folder := self._path(prefix)).exists():
                source = origin.store if origin and origin.key.startswith(f"{prefix}/") else None
                _permissions(source, prefix, folder).make_folder(folder)

    def _path(self, key: str) -> Path:
        """Where `key` really leads, which must be inside the root."""
        check_key(key)
        path = Path(os.path.realpath(self._root / fitted(self._root, key)))
        if not path.is_relative_to(self._root):
            raise RefusedError(f"{self.locate(key)} {LEADS_OUTSIDE}")
        return path

    def _entry_path(self, key: str) -> Path:
        """The name to replace or delete. If that is a link, the link goes and the file behind it stays."""
        self._path(key)
        folder, _, name = key.rpartition("/")
        return (self._path(folder) if folder else self._root) / fitted(self._root, name)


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


def _permissions(source: Store | None, key: str, made: Path) -> Permissions:
    """What the file or folder `made` may allow, if it is made from `key` in `source`, or from that store's root."""
    if not isinstance(source, FolderStore):
        return OPEN
    with source._reading(key):
        return Permissions.of(source._path(key) if key else source._root, seen_from=made)


def _fill(path: Path, stream: Readable, allowed: Permissions, date: int | None) -> os.stat_result:
    """Write a new file through to the disk."""
    with allowed.create(path) as file:
        while chunk := stream.read(CHUNK):
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
    _set_date(path, date)
    return path.stat()


def _set_date(path: Path, date: int | None) -> None:
    now = time.time_ns()  # the kernel's own stamp is coarse enough for two writes to share it
    with _if_the_disk_allows():
        os.utime(path, ns=(now, now if date is None else date))


@contextmanager
def _if_the_disk_allows() -> Iterator[None]:
    """Some mounts have no permissions or dates to set, and only its owner may set a file's."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOSYS, errno.ENOTSUP):
            raise


def _unmounted(folder: str) -> UnmountedError:
    return UnmountedError(f"the folder {folder} does not exist as it did; is it mounted on this machine?")


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise from_os_error(error, action) from error
