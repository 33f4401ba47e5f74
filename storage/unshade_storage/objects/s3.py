"""A store under a prefix of an S3-compatible bucket."""

import base64
import hashlib
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote, unquote

from botocore.response import StreamingBody

from unshade_storage.objects.errors import ChangedError, MissingError, RefusedError, StoreError, UnreachableError
from unshade_storage.objects.s3_client import client, explained
from unshade_storage.objects.staging import STAGING_PREFIX
from unshade_storage.objects.store import ANY, MISSING, Entry, Page, Readable, Store, check_key

PART = 32 << 20
"""A larger file goes up in parts, one in memory at a time."""
COPY_PART = 1 << 30
"""The server copies a larger file in parts."""
_MOST_PARTS = 10_000
_PAUSES_AFTER_A_CUT = (0.2, 1.0, 2.0)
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

    def pages(self, token: str | None = None, *, leave_out: Collection[str] = (), size: int = 1000) -> Iterator[Page]:
        left_out = tuple(f"{prefix}/" for prefix in leave_out)
        for objects, following in self._listing(self._prefix, token, size):
            entries = (self._entry(item) for item in objects if not item["Key"].endswith("/"))
            yield Page(
                [e for e in entries if not e.key.startswith(left_out) and STAGING_PREFIX not in e.key], following
            )

    def stat(self, key: str) -> Entry | None:
        with suppress(MissingError), explained("read", self.locate(key)):
            head = self._s3.head_object(**self._at(key))
            return Entry(key, head["ContentLength"], _version(head))
        return None

    @contextmanager
    def open(self, key: str, version: str | None = None) -> Iterator[tuple[Readable, Entry]]:
        with closing(_Download(self, key, version)) as download:
            yield download, download.entry

    def put(self, key: str, stream: Readable, size: int, content_type: str | None, expect: str) -> str:
        with self._writing(key, expect):
            if size > PART:
                return self._in_parts(key, size, PART, content_type, expect, self._part_from(stream))
            body = _checksummed(stream.read())
            return _version(self._s3.put_object(**self._at(key), **body, **_typed(content_type), **_only_if(expect)))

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
        """Abort unfinished uploads. They carry no owner's mark, so each gets a day at least."""
        cutoff, swept = time.time() - max(older_than, _DAY), 0
        with suppress(RefusedError, MissingError), explained("sweep", self.url):
            listing = self._s3.get_paginator("list_multipart_uploads").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            )
            for upload in (upload for page in listing for upload in page.get("Uploads", ())):
                if "Initiated" in upload and upload["Initiated"].timestamp() < cutoff:
                    self._s3.abort_multipart_upload(Bucket=self._bucket, Key=upload["Key"], UploadId=upload["UploadId"])
                    swept += 1
        return swept

    def _at(self, key: str) -> dict[str, Any]:
        _check_key(key)
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _check_bucket(self) -> None:
        try:
            # A policy may forbid this question and still allow the work, whose own error says more.
            with suppress(RefusedError), explained("reach", f"s3://{self._bucket}"):
                self._s3.head_bucket(Bucket=self._bucket)
        except MissingError:
            raise MissingError(f"the bucket {self._bucket} does not exist") from None
        self._bucket_seen = True

    def _listing(self, prefix: str, token: str | None, size: int) -> Iterator[tuple[list[Any], str | None]]:
        """Resumes by the server's own token, since not every server lists in byte order."""
        while True:
            resume: dict[str, Any] = {"ContinuationToken": unquote(token)} if token else {}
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
        entry = source.stat(source_key)
        if entry is None or version not in (None, entry.version):
            raise source._changed(source_key)
        origin: dict[str, Any] = {"CopySource": source._at(source_key), "CopySourceIfMatch": f'"{entry.version}"'}

        def copy_part(part: dict[str, Any], start: int, end: int) -> str:
            answer = self._s3.upload_part_copy(**part, **origin, CopySourceRange=f"bytes={start}-{end - 1}")
            return answer["CopyPartResult"]["ETag"]

        with self._writing(key, expect):
            self._require(key, expect)  # not every server heeds a condition on a copy's destination
            if entry.size > COPY_PART:
                return self._in_parts(key, entry.size, COPY_PART, content_type, expect, copy_part)
            terms = _typed(content_type) | _only_if(expect)
            answer = self._s3.copy_object(**self._at(key), **origin, **terms, MetadataDirective="REPLACE")
            return _version(answer["CopyObjectResult"])

    def _part_from(self, stream: Readable) -> Callable[[dict[str, Any], int, int], str]:
        return lambda part, start, end: self._s3.upload_part(**part, **_checksummed(stream.read(end - start)))["ETag"]

    def _in_parts(
        self,
        key: str,
        size: int,
        step: int,
        content_type: str | None,
        expect: str,
        send: Callable[[dict[str, Any], int, int], str],
    ) -> str:
        """A multipart upload. `send` delivers one range of bytes and returns its ETag."""
        step = max(step, -(-size // _MOST_PARTS))
        upload = self._at(key)
        upload["UploadId"] = self._s3.create_multipart_upload(**upload, **_typed(content_type))["UploadId"]
        try:
            parts: list[Any] = [
                {"PartNumber": number, "ETag": send(upload | {"PartNumber": number}, start, min(start + step, size))}
                for number, start in enumerate(range(0, size, step), 1)
            ]
            terms = _only_if(expect)
            return _version(self._s3.complete_multipart_upload(**upload, **terms, MultipartUpload={"Parts": parts}))
        except BaseException:
            with suppress(StoreError), explained("abort", self.locate(key)):
                self._s3.abort_multipart_upload(**upload)
            raise


class _Download:
    """An object's bytes. boto3 does not retry a cut body, so this asks again for the rest of the same version."""

    def __init__(self, store: S3Store, key: str, version: str | None) -> None:
        self._store, self._key, self._position = store, key, 0
        answer = self._get()
        self._body: StreamingBody = answer["Body"]
        self.entry = Entry(key, answer["ContentLength"], _version(answer))
        if version not in (None, self.entry.version):
            self.close()
            raise store._changed(key)

    def read(self, size: int = -1, /) -> bytes:
        left = self.entry.size - self._position
        size = left if size < 0 else min(size, left)
        for pause in _PAUSES_AFTER_A_CUT:
            with suppress(UnreachableError):
                return self._read(size)
            time.sleep(pause)
            self.close()
            self._body = self._get(Range=f"bytes={self._position}-", IfMatch=f'"{self.entry.version}"')["Body"]
        return self._read(size)

    def close(self) -> None:
        self._body.close()

    def _read(self, size: int) -> bytes:
        with explained("read", self._store.locate(self._key)):
            data = self._body.read(size)
        if len(data) < size:
            raise UnreachableError(f"cannot read {self._store.locate(self._key)}: the connection was cut")
        self._position += size
        return data

    def _get(self, **terms: Any) -> Any:
        with explained("read", self._store.locate(self._key)):
            return self._store._s3.get_object(**self._store._at(self._key), **terms)


def _check_key(key: str) -> None:
    check_key(key)
    if re.search(r"[\\\ud800-\udfff]", key):
        raise RefusedError(f"{key!r} cannot be an S3 key: it holds a backslash, or bytes that are not UTF-8")


def _version(answer: Any) -> str:
    return str(answer["ETag"]).strip('"')


def _checksummed(data: bytes) -> dict[str, Any]:
    return {"Body": data, "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()}


def _typed(content_type: str | None) -> dict[str, Any]:
    return {"ContentType": content_type or "application/octet-stream"}


def _only_if(expect: str) -> dict[str, Any]:
    if expect == ANY:
        return {}
    return {"IfNoneMatch": "*"} if expect == MISSING else {"IfMatch": f'"{expect}"'}
