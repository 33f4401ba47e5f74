"""Writes one S3 object whole: in one request, or in parts that appear together."""

import base64
import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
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


class Upload:
    """A write to the bucket and key in `target`. Both ways of making it return an answer with the new ETag."""

    def __init__(self, s3: "S3Client", target: _Terms, content_type: str | None, expect: str) -> None:
        self._s3, self._target = s3, target
        self._type: _Terms = {"ContentType": content_type} if content_type else {}
        self._condition = _only_if(expect)

    def from_stream(self, stream: Readable, size: int) -> Any:
        def send(part: _Terms, start: int, end: int) -> str:
            return self._s3.upload_part(**part, **_checksummed(stream.read(end - start)))["ETag"]

        if size > PART:
            return self._in_parts(size, PART, send)
        return self._s3.put_object(**self._target, **_checksummed(stream.read()), **self._type, **self._condition)

    def from_object(self, source: _Terms, head: Any) -> Any:
        """Have the server copy the version of `source` that `head` describes."""
        origin: _Terms = {"CopySource": source, "CopySourceIfMatch": head["ETag"]}
        size = head["ContentLength"]

        def send(part: _Terms, start: int, end: int) -> str:
            span: _Terms = {"CopySourceRange": f"bytes={start}-{end - 1}"} if end - start < size else {}
            return self._s3.upload_part_copy(**part, **origin, **span)["CopyPartResult"]["ETag"]

        # Not every server lets a plain copy take a new content type.
        if size > COPY_PART or (size and not self._type.items() <= head.items()):
            return self._in_parts(size, COPY_PART, send)
        terms = self._type | self._condition
        return self._s3.copy_object(**self._target, **origin, **terms, MetadataDirective="REPLACE")["CopyObjectResult"]

    def _in_parts(self, size: int, step: int, send: Callable[[_Terms, int, int], str]) -> Any:
        """`send` delivers one range of bytes and returns its ETag."""
        step = max(step, -(-size // _MOST_PARTS))
        upload: _Terms = self._target | {
            "UploadId": self._s3.create_multipart_upload(**self._target, **self._type)["UploadId"]
        }
        try:
            parts: list[Any] = [
                {"PartNumber": number, "ETag": send(upload | {"PartNumber": number}, start, min(start + step, size))}
                for number, start in enumerate(range(0, size, step), 1)
            ]
            return self._s3.complete_multipart_upload(**upload, **self._condition, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(BotoCoreError, ClientError):
                self._s3.abort_multipart_upload(**upload)
            raise


def abort_idle(s3: "S3Client", bucket: str, prefix: str, seconds: float) -> int:
    """Abort the uploads under `prefix` that have had no new part for `seconds`, and count them."""
    aborted = 0
    for page in s3.get_paginator("list_multipart_uploads").paginate(Bucket=bucket, Prefix=prefix):
        for found in page.get("Uploads", ()):
            upload: _Terms = {"Bucket": bucket, "Key": found["Key"], "UploadId": found["UploadId"]}
            times = [part["LastModified"].timestamp() for part in s3.list_parts(**upload).get("Parts", ())]
            if times and time.time() - max(times) > seconds:
                s3.abort_multipart_upload(**upload)
                aborted += 1
    return aborted


def _checksummed(data: bytes) -> _Terms:
    return {"Body": data, "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()}


def _only_if(expect: str) -> _Terms:
    if expect == ANY:
        return {}
    return {"IfNoneMatch": "*"} if expect == MISSING else {"IfMatch": f'"{expect}"'}
