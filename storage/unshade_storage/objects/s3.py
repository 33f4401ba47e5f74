"""A store under a prefix of an S3-compatible bucket."""

import io
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from threading import Lock
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from unshade_storage.objects.errors import ChangedError, MissingError, RefusedError, StoreError, UnreachableError
from unshade_storage.objects.s3_client import client, explained
from unshade_storage.objects.s3_probe import heeds_conditions
from unshade_storage.objects.s3_reading import Download, Ranges
from unshade_storage.objects.s3_traits import Traits, date_of, read_tags
from unshade_storage.objects.s3_writing import Guard, Upload, abort_idle, can_evict
from unshade_storage.objects.staging import STAGING_PREFIX
from unshade_storage.objects.store import ANY, MISSING, Entry, ListingPage, Origin, Readable, Store, check_key

_FEW_KEYS = 4
_DAY = 24 * 3600
_MOST_REMEMBERED = 2000


@dataclass
class _Seen:
    """What a file that is made from an object takes from it, as of its last reading."""

    head: Any
    tags: dict[str, str] | None = None
    asking: Lock = field(default_factory=Lock)


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str, survey: str | None = None) -> None:
        if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
            raise RefusedError("an S3 address must read s3://bucket/prefix; credentials go in the AWS_* variables")
        if prefix:
            _check_key(prefix)
        self._bucket, self._prefix = bucket, prefix and prefix + "/"
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self.guard = Guard(survey) if survey else None
        """None until `check_writable` has tried the server."""
        self._bucket_seen, self._has_tags = False, True
        self._seen: dict[str, _Seen] = {}

    def locate(self, key: str) -> str:
        return f"{self.url}/{key}"

    def prefix_of(self, other: Store) -> str | None:
        return other.url[len(self.url) + 1 :] if f"{other.url}/".startswith(f"{self.url}/") else None

    def as_file(self) -> tuple[Store, str] | None:
        if not self._prefix:
            return None
        folder, _, name = self._prefix[:-1].rpartition("/")
        parent = S3Store(self._bucket, folder)
        # A policy may open `prefix/*` alone, and some stores answer for a prefix as for an empty object.
        with suppress(RefusedError):
            if (entry := parent.stat(name)) and entry.size:
                return parent, name
        return None

    def check(self, *, may_be_empty: bool = False) -> None:
        self._check_bucket()
        with explained("list", self.url):
            listing = client().list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
        if self._prefix and not (may_be_empty or listing.get("Contents")):
            raise MissingError(f"there is nothing under {self.url}")

    def check_writable(self, source: Store | None = None) -> None:
        self._check_bucket()
        probe = STAGING_PREFIX + secrets.token_hex(8)
        try:
            if self.guard:
                self._write_probe(probe, self.guard, MISSING)
            else:
                self.guard = self._best_guard(probe)
        finally:
            with suppress(StoreError):  # writing outputs needs no right to delete
                self.delete(probe)
        if isinstance(source, S3Store):
            source._check_tags()

    def survey(self) -> str:
        return self.guard or ""

    def check_mounted(self, survey: str | None) -> None:
        """A bucket leaves no mount point behind."""

    def pages(
        self, token: str | None = None, *, leave_out: Collection[str] = (), size: int = 1000
    ) -> Iterator[ListingPage]:
        left_out = tuple(f"{prefix}/" for prefix in leave_out)
        for objects, following in self._listing(self._prefix, token, size):
            entries = (self._entry(item) for item in objects if not item["Key"].endswith("/"))
            yield ListingPage(
                [e for e in entries if not e.key.startswith(left_out) and STAGING_PREFIX not in e.key], following
            )

    def stat(self, key: str) -> Entry | None:
        with suppress(MissingError):
            head = self._head(key)
            return Entry(key, head["ContentLength"], _version(head))
        return None

    def date(self, key: str) -> int:
        return date_of(self._head(key))

    def versions(self, keys: Sequence[str]) -> dict[str, str]:
        found = self._versions_by_listing(set(keys)) if len(keys) > _FEW_KEYS else {}
        with ThreadPoolExecutor(16) as pool:
            entries = pool.map(self._stat_if_allowed, [key for key in keys if key not in found])
            return found | {entry.key: entry.version for entry in entries if entry}

    def ignores_case(self) -> bool:
        return False

    def seekable(self, key: str) -> BinaryIO:
        head = self._head(key)
        get = partial(client().get_object, **self._at(key), IfMatch=head["ETag"])
        return io.BufferedReader(Ranges(get, self.locate(key), head["ContentLength"]), 256 << 10)

    @contextmanager
    def open(self, key: str, version: str | None = None) -> Iterator[tuple[Readable, Entry]]:
        with closing(Download(partial(client().get_object, **self._at(key)), self.locate(key))) as download:
            entry = Entry(key, download.answer["ContentLength"], _version(download.answer))
            self._check_version(entry, version)
            if len(self._seen) >= _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[key] = _Seen(download.answer | {"Body": None})
            yield download, entry

    def put(
        self, key: str, stream: Readable, size: int, content_type: str | None, expect: str, origin: Origin | None
    ) -> str:
        with self._upload(key, self._traits_for(key, content_type, origin), expect) as upload:
            return _version(upload.from_stream(stream, size))

    def prepare_for(self, origin: Origin) -> None:
        with suppress(StoreError):
            if isinstance(origin.store, S3Store):
                origin.store._head_and_tags(origin.key)
            if not self._bucket_seen:
                self._check_bucket()

    def align(self, key: str, origin: Origin, version: str) -> str:
        """Only another upload changes an object's metadata, which a date alone is not worth."""
        if not isinstance(origin.store, S3Store):
            return version
        present, wanted = Traits.of(self._head(key), self._tags(key)), self._traits_for(key, None, origin)
        if present | wanted.dated(None) == present:
            return version
        with self.open(key, version) as (stream, entry), self._upload(key, present | wanted, version) as upload:
            return _version(upload.from_stream(stream, entry.size))

    def copy(
        self,
        source: Store,
        source_key: str,
        key: str,
        *,
        version: str | None = None,
        content_type: str | None = None,
        expect: str = ANY,
    ) -> str:
        if isinstance(source, S3Store) and self.guard in (None, Guard.CONDITIONS):
            # Streaming works where a server will not copy, and says which of the two files a failure is about.
            with suppress(RefusedError, MissingError, ChangedError):
                return self._copy_on_server(source, source_key, key, version, content_type, expect)
        return super().copy(source, source_key, key, version=version, content_type=content_type, expect=expect)

    def delete(self, key: str) -> None:
        with explained("delete", self.locate(key)):
            client().delete_object(**self._at(key))

    def clear(self, prefix: str) -> None:
        for objects, _ in self._listing(self._at(prefix)["Key"] + "/", None, 1000):
            for item in objects:
                with explained("delete", self.locate(prefix)):
                    client().delete_object(Bucket=self._bucket, Key=item["Key"])

    def sweep(self, older_than: float) -> int:
        """Abort unfinished uploads. They carry no owner's mark, so each may idle for a day at least."""
        with suppress(RefusedError, MissingError), explained("sweep", self.url):
            return abort_idle(client(), self._bucket, self._prefix, max(older_than, _DAY))
        return 0

    def _at(self, key: str) -> dict[str, Any]:
        _check_key(key)
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _head(self, key: str) -> Any:
        with suppress(RefusedError), explained("read", self.locate(key)):
            return client().head_object(**self._at(key))
        # A refused HEAD has no body to say whether this file or the credentials are at fault. A GET's refusal has.
        with closing(Download(partial(client().get_object, **self._at(key)), self.locate(key))) as download:
            return download.answer

    def _tags(self, key: str) -> dict[str, str]:
        tags = read_tags(self._at(key), self.locate(key)) if self._has_tags else None
        self._has_tags = tags is not None
        return tags or {}

    def _head_and_tags(self, key: str) -> tuple[Any, dict[str, str]]:
        seen = self._seen.get(key) or _Seen(self._head(key))
        with seen.asking:
            if seen.tags is None:
                seen.tags = self._tags(key)
            return seen.head, seen.tags

    def _check_tags(self) -> None:
        """Raise if a file may be read but its tags may not, so that a job stops before every photo has failed."""
        readable: dict[str, str] = {}
        with suppress(RefusedError):
            readable = self.versions([entry.key for entry in next(self.pages(size=_FEW_KEYS)).entries])
        for key in islice(readable, 1):
            with suppress(MissingError):
                self._tags(key)

    def _traits_for(self, key: str, content_type: str | None, origin: Origin | None) -> Traits:
        typed = Traits({"ContentType": content_type} if content_type else {})
        if origin is None or not isinstance(origin.store, S3Store):
            return typed.dated(origin.date() if origin else None)
        head, tags = origin.store._head_and_tags(origin.key)
        traits = Traits.of(head, tags)
        if not origin.verbatim:
            traits = traits.for_other_bytes()
        if origin.derived or PurePosixPath(key).name != PurePosixPath(origin.key).name:
            traits = traits.for_another_name()
        if origin.store._bucket != self._bucket:
            traits = traits.for_another_bucket()
        return (typed | traits).dated(None if origin.derived else date_of(head))

    def _best_guard(self, probe: str) -> Guard:
        if heeds_conditions(partial(self._write_probe, probe, Guard.CONDITIONS)):
            return Guard.CONDITIONS
        version = self._write_probe(probe, Guard.LAST_LOOK, ANY)
        with suppress(RefusedError, MissingError), explained("write to", self.url):
            if can_evict(client(), self._at(probe)):
                self._write_probe(probe, Guard.EVICTION, version)
                return Guard.EVICTION
        return Guard.LAST_LOOK

    def _write_probe(self, key: str, guard: Guard, expect: str) -> str:
        with self._upload(key, Traits(), expect, guard) as upload:
            return _version(upload.from_stream(io.BytesIO(b"probe"), len(b"probe")))

    def _stat_if_allowed(self, key: str) -> Entry | None:
        with suppress(RefusedError):
            return self.stat(key)
        return None

    def _versions_by_listing(self, keys: set[str]) -> dict[str, str]:
        """Keys that come from one page of a source's listing mostly lie together here too."""
        found: dict[str, str] = {}
        last = self._prefix + max(keys)
        with suppress(RefusedError, UnicodeError):
            listing = self._listing(self._prefix, None, 1000, StartAfter=self._prefix + min(keys)[:-1])
            for objects, _ in islice(listing, len(keys) // 1000 + 3):
                found |= {key: _version(item) for item in objects if (key := item["Key"][len(self._prefix) :]) in keys}
                if objects and objects[-1]["Key"] >= last:
                    break
        return found

    def _check_bucket(self) -> None:
        try:
            # A policy may forbid this question and still allow the work, whose own error says more.
            with suppress(RefusedError), explained("reach", f"s3://{self._bucket}"):
                client().head_bucket(Bucket=self._bucket)
        except MissingError:
            raise MissingError(f"the bucket {self._bucket} does not exist") from None
        self._bucket_seen = True

    def _listing(
        self, prefix: str, token: str | None, size: int, **start: Any
    ) -> Iterator[tuple[list[Any], str | None]]:
        """Resumes by the server's own token, since not every server lists in byte order."""
        while True:
            resume: dict[str, Any] = {"ContinuationToken": unquote(token)} if token else start
            with explained("list", self.url):
                answer = client().list_objects_v2(Bucket=self._bucket, Prefix=prefix, MaxKeys=size, **resume)
            token = quote(answer["NextContinuationToken"]) if answer.get("IsTruncated") else None
            yield answer.get("Contents", []), token
            if token is None:
                return

    def _entry(self, item: Any) -> Entry:
        key = item["Key"][len(self._prefix) :]
        try:
            _check_key(key)
        except RefusedError:
            return Entry(key, item["Size"], _version(item), "is not a plain path: it holds .., ., // or a backslash")
        return Entry(key, item["Size"], _version(item))

    @contextmanager
    def _upload(self, key: str, traits: Traits, expect: str, guard: Guard | None = None) -> Iterator[Upload]:
        if not self._bucket_seen:  # some servers would create a misspelt bucket
            try:
                self._check_bucket()
            except MissingError as error:
                raise UnreachableError(str(error)) from None
        guard, look = guard or self.guard or Guard.CONDITIONS, partial(self._require, key, expect)
        try:
            with explained("write", self.locate(key)):
                yield Upload(client(), self._at(key), traits.terms(), expect, guard, look)
        except MissingError:
            look()  # AWS answers 404 when the version to replace has been deleted
            raise

    def _copy_on_server(
        self, source: "S3Store", source_key: str, key: str, version: str | None, content_type: str | None, expect: str
    ) -> str:
        head = source._head(source_key)
        source._check_version(Entry(source_key, head["ContentLength"], _version(head)), version)
        traits = self._traits_for(key, content_type, Origin(source, source_key, verbatim=True))
        with self._upload(key, traits, expect) as upload:
            return _version(upload.from_object(source._at(source_key), head))


def _check_key(key: str) -> None:
    check_key(key)
    if re.search(r"[\\\ud800-\udfff]", key):
        raise RefusedError(f"{key!r} cannot be an S3 key: it holds a backslash, or bytes that are not UTF-8")


def _version(answer: Any) -> str:
    return str(answer["ETag"]).strip('"')
