"""Writes one S3 object whole: in one request, or in parts that appear together."""

import base64
import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from unshade_storage.objects.store import ANY, MISSING, Readable

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

PART = 32 << 20
"""A larger file goes up in parts, one in memory at a time."""
COPY_PART = 1 << 30
"""The server copies a larger file in parts."""
_MOST_PARTS = 10_000

_Terms = dict[str, Any]


class Guard(StrEnum):
    """What keeps a late writer from replacing a newer file. A job uses the first that its server can do."""

    CONDITIONS = "conditions"
    """The server heeds If-Match and If-None-Match."""
    EVICTION = "eviction"
    """As `staging` does in a folder, with unfinished uploads for the staged files."""
    LAST_LOOK = "last look"
    """The version is checked just before the write."""


class Upload:
    """A write to the bucket and key in `target`. Both ways of making it return an answer with the new ETag."""

    def __init__(
        self, s3: "S3Client", target: _Terms, traits: _Terms, expect: str, guard: Guard, look: Callable[[], None]
    ) -> None:
        """`look` raises unless the object is as `expect` says."""
        self._s3, self._target, self._traits, self._look = s3, target, traits, look
        self._condition = _only_if(expect) if guard is Guard.CONDITIONS else {}
        self._evicts = guard is Guard.EVICTION and expect != ANY

    def from_stream(self, stream: Readable, size: int) -> Any:
        def send(part: _Terms, start: int, end: int) -> str:
            return self._s3.upload_part(**part, **_checksummed(stream.read(end - start)))["ETag"]

        if size > PART or (size and self._evicts):
            return self._in_parts(size, PART, send)
        body = _checksummed(stream.read())
        if not self._condition:
            self._look()
        return self._s3.put_object(**self._target, **body, **self._traits, **self._condition)

    def from_object(self, source: _Terms, head: Any) -> Any:
        """Have the server copy the version of `source` that `head` describes."""
        origin: _Terms = {"CopySource": source, "CopySourceIfMatch": head["ETag"]}
        size = head["ContentLength"]

        def send(part: _Terms, start: int, end: int) -> str:
            span: _Terms = {"CopySourceRange": f"bytes={start}-{end - 1}"} if end - start < size else {}
            return self._s3.upload_part_copy(**part, **origin, **span)["CopyPartResult"]["ETag"]

        # Not every server lets a plain copy take a new content type.
        if size > COPY_PART or (size and self._traits.get("ContentType") not in (None, head.get("ContentType"))):
            return self._in_parts(size, COPY_PART, send)
        self._look()  # nor does every one heed a condition on a copy's destination
        terms = self._traits | self._condition
        return self._s3.copy_object(**self._target, **origin, **terms, MetadataDirective="REPLACE")["CopyObjectResult"]

    def _in_parts(self, size: int, step: int, send: Callable[[_Terms, int, int], str]) -> Any:
        """`send` delivers one range of bytes and returns its ETag."""
        step = max(step, -(-size // _MOST_PARTS))
        upload: _Terms = self._target | {
            "UploadId": self._s3.create_multipart_upload(**self._target, **self._traits)["UploadId"]
        }
        try:
            parts: list[Any] = [
                {"PartNumber": number, "ETag": send(upload | {"PartNumber": number}, start, min(start + step, size))}
                for number, start in enumerate(range(0, size, step), 1)
            ]
            if self._evicts:
                evict_rivals(self._s3, self._target, upload["UploadId"])
            self._look()
            return self._s3.complete_multipart_upload(**upload, **self._condition, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(BotoCoreError, ClientError):
                self._s3.abort_multipart_upload(**upload)
            raise


def evict_rivals(s3: "S3Client", target: _Terms, own: str | None) -> int:
    """Abort the uploads to `target` but for the one whose id is `own`, and count them."""
    uploads = _unfinished(s3, target["Bucket"], target["Key"])
    rivals = [upload for upload in uploads if upload["Key"] == target["Key"] and upload["UploadId"] != own]
    for rival in rivals:
        with suppress(s3.exceptions.NoSuchUpload):
            s3.abort_multipart_upload(**rival)
    return len(rivals)


def can_evict(s3: "S3Client", target: _Terms) -> bool:
    """Whether an upload is listed as soon as it starts, and gone once it is aborted."""
    upload: _Terms = target | {"UploadId": s3.create_multipart_upload(**target)["UploadId"]}
    try:
        return [evict_rivals(s3, target, None) for _ in range(2)] == [1, 0]
    finally:
        with suppress(ClientError):
            s3.abort_multipart_upload(**upload)


def abort_idle(s3: "S3Client", bucket: str, prefix: str, seconds: float) -> int:
    """Abort the uploads under `prefix` that have had no new part for `seconds`, and count them."""
    aborted = 0
    for upload in _unfinished(s3, bucket, prefix):
        times = [part["LastModified"].timestamp() for part in s3.list_parts(**upload).get("Parts", ())]
        if times and time.time() - max(times) > seconds:
            s3.abort_multipart_upload(**upload)
            aborted += 1
    return aborted


def _unfinished(s3: "S3Client", bucket: str, prefix: str) -> Iterator[_Terms]:
    for page in s3.get_paginator("list_multipart_uploads").paginate(Bucket=bucket, Prefix=prefix):
        for found in page.get("Uploads", ()):
            yield {"Bucket": bucket, "Key": found["Key"], "UploadId": found["UploadId"]}


def _checksummed(data: bytes) -> _Terms:
    return {"Body": data, "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()}


def _only_if(expect: str) -> _Terms:
    if expect == ANY:
        return {}
    return {"IfNoneMatch": "*"} if expect == MISSING else {"IfMatch": f'"{expect}"'}
