"""A store under a prefix of an S3-compatible bucket."""

import io
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from unshade_storage.objects.errors import ChangedError, MissingError, RefusedError, UnreachableError
from unshade_storage.objects.s3_client import client, explained
from unshade_storage.objects.s3_reading import Download, Ranges
from unshade_storage.objects.s3_writing import Upload, abort_idle
from unshade_storage.objects.staging import STAGING_PREFIX
from unshade_storage.objects.store import ANY, MISSING, Entry, ListingPage, Readable, Store, check_key

_FEW_KEYS = 4
_DAY = 24 * 3600


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str) -> None:
        if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
            raise RefusedError("an S3 address must read s3://bucket/prefix; credentials go in the AWS_* variables")
        if prefix:
            _check_key(prefix)
        self._bucket, self._prefix = bucket, prefix and prefix + "/"
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._s3 = client()
        self._bucket_seen = False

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

    def check(self) -> None:
        self._check_bucket()
        with explained("list", self.url):
            listing = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)
        if self._prefix and not listing.get("Contents"):
            raise MissingError(f"there is nothing under {self.url}")

    def check_writable(self) -> None:
        self._check_bucket()
        probe = STAGING_PREFIX + secrets.token_hex(8)
        self.write(probe, b"probe", expect=MISSING)
        with suppress(RefusedError):  # writing outputs needs no right to delete
            self.delete(probe)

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

    def versions(self, keys: Sequence[str]) -> dict[str, str]:
        found = self._versions_by_listing(set(keys)) if len(keys) > _FEW_KEYS else {}
        with ThreadPoolExecutor(16) as pool:
            entries = pool.map(self._stat_if_allowed, [key for key in keys if key not in found])
            return found | {entry.key: entry.version for entry in entries if entry}

    def ignores_case(self) -> bool:
        return False

    def seekable(self, key: str) -> BinaryIO:
        head = self._head(key)
        get = partial(self._s3.get_object, **self._at(key), IfMatch=head["ETag"])
        return io.BufferedReader(Ranges(get, self.locate(key), head["ContentLength"]), 256 << 10)

    @contextmanager
    def open(self, key: str, version: str | None = None) -> Iterator[tuple[Readable, Entry]]:
        with closing(Download(partial(self._s3.get_object, **self._at(key)), self.locate(key))) as download:
            entry = Entry(key, download.answer["ContentLength"], _version(download.answer))
            if version not in (None, entry.version):
                raise self._changed(key)
            yield download, entry

    def put(self, key: str, stream: Readable, size: int, content_type: str | None, expect: str) -> str:
        with self._writing(key, expect):
            return _version(Upload(self._s3, self._at(key), content_type, expect).from_stream(stream, size))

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
        if isinstance(source, S3Store):
            # Streaming works where a server will not copy, and says which of the two files a failure is about.
            with suppress(RefusedError, MissingError, ChangedError):
                return self._copy_on_server(source, source_key, key, version, content_type, expect)
        return super().copy(source, source_key, key, version=version, content_type=content_type, expect=expect)

    def delete(self, key: str) -> None:
        with explained("delete", self.locate(key)):
            self._s3.delete_object(**self._at(key))

    def clear(self, prefix: str) -> None:
        for objects, _ in self._listing(self._at(prefix)["Key"] + "/", None, 1000):
            for item in objects:
                with explained("delete", self.locate(prefix)):
                    self._s3.delete_object(Bucket=self._bucket, Key=item["Key"])

    def sweep(self, older_than: float) -> int:
        """Abort unfinished uploads. They carry no owner's mark, so each may idle for a day at least."""
        with suppress(RefusedError, MissingError), explained("sweep", self.url):
            return abort_idle(self._s3, self._bucket, self._prefix, max(older_than, _DAY))
        return 0

    def _at(self, key: str) -> dict[str, Any]:
        _check_key(key)
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _head(self, key: str) -> Any:
        with suppress(RefusedError), explained("read", self.locate(key)):
            return self._s3.head_object(**self._at(key))
        # A refused HEAD has no body to say whether this file or the credentials are at fault. A GET's refusal has.
        with closing(Download(partial(self._s3.get_object, **self._at(key)), self.locate(key))) as download:
            return download.answer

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
                self._s3.head_bucket(Bucket=self._bucket)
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
                answer = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=prefix, MaxKeys=size, **resume)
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
    def _writing(self, key: str, expect: str) -> Iterator[None]:
        if not self._bucket_seen:  # some servers would create a misspelt bucket
            try:
                self._check_bucket()
            except MissingError as error:
                raise UnreachableError(str(error)) from None
        try:
            with explained("write", self.locate(key)):
                yield
        except MissingError:
            self._require(key, expect)  # AWS answers 404 when the version to replace has been deleted
            raise

    def _copy_on_server(
        self, source: "S3Store", source_key: str, key: str, version: str | None, content_type: str | None, expect: str
    ) -> str:
        head = source._head(source_key)
        if version not in (None, _version(head)):
            raise source._changed(source_key)
        with self._writing(key, expect):
            self._require(key, expect)  # not every server heeds a condition on a copy's destination
            upload = Upload(self._s3, self._at(key), content_type, expect)
            return _version(upload.from_object(source._at(source_key), head))


def _check_key(key: str) -> None:
    check_key(key)
    if re.search(r"[\\\ud800-\udfff]", key):
        raise RefusedError(f"{key!r} cannot be an S3 key: it holds a backslash, or bytes that are not UTF-8")


def _version(answer: Any) -> str:
    return str(answer["ETag"]).strip('"')
