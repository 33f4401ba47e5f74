"""What an S3 object has besides its bytes, and how much of that passes to a file made from it."""

import base64
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any
from urllib.parse import quote, urlencode

from botocore.exceptions import ClientError

from unshade_storage.objects.errors import RefusedError
from unshade_storage.objects.s3_client import DeniedError, client, explained

_DATE = "mtime"
"""S3 dates an object by its upload, so the file's own date goes in this metadata, as rclone and s3fs keep it."""
_MOST_METADATA = 2000
_CHECKSUMS = {"large_file_sha1", "md5", "md5chksum", "s3cmd-attrs", "sha1", "sha256"}
_ABOUT_ACCESS = "CacheControl", "Expires"
_ABOUT_THE_FILE = "ContentDisposition", "ContentEncoding", "ContentLanguage", "ContentType"
_ENCRYPTION = "ServerSideEncryption", "SSEKMSKeyId"
_UNTYPED = "application/octet-stream", "binary/octet-stream"


@dataclass(frozen=True)
class Traits:
    headers: dict[str, Any] = field(default_factory=dict)
    """By boto3's names."""
    metadata: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, head: Any, tags: dict[str, str]) -> "Traits":
        names = *_ABOUT_ACCESS, *_ABOUT_THE_FILE, *(_ENCRYPTION if head.get("SSEKMSKeyId") else ())
        headers = {name: _as_text(head[name]) for name in names if head.get(name) and head[name] not in _UNTYPED}
        # Some servers store this, though it describes only the upload.
        codings = [each.strip() for each in headers.pop("ContentEncoding", "").split(",")]
        if coding := ", ".join(each for each in codings if each not in ("", "aws-chunked")):
            headers["ContentEncoding"] = coding
        return cls(headers, _metadata(head), tags)

    def __or__(self, other: "Traits") -> "Traits":
        return Traits(self.headers | other.headers, self.metadata | other.metadata, self.tags | other.tags)

    def for_other_bytes(self) -> "Traits":
        metadata = {name: value for name, value in self.metadata.items() if name not in _CHECKSUMS}
        return replace(self._without("ContentType"), metadata=metadata)

    def for_another_name(self) -> "Traits":
        return self._without(*_ABOUT_THE_FILE)

    def for_another_bucket(self) -> "Traits":
        """That has a key of its own, maybe in another region."""
        return self._without(*_ENCRYPTION)

    def dated(self, nanoseconds: int | None) -> "Traits":
        """With that date, or with none."""
        metadata = {name: value for name, value in self.metadata.items() if name != _DATE}
        if nanoseconds is not None and sum(len(name + value) for name, value in metadata.items()) < _MOST_METADATA:
            metadata[_DATE] = f"{Decimal(nanoseconds).scaleb(-9).normalize():f}"
        return replace(self, metadata=metadata)

    def terms(self) -> dict[str, Any]:
        """The parameters of an upload. A store without tags refuses even an empty list of them."""
        tagging = {"Tagging": urlencode(self.tags, quote_via=quote)} if self.tags else {}
        return self.headers | {"Metadata": self.metadata} | tagging

    def _without(self, *names: str) -> "Traits":
        return replace(self, headers={name: value for name, value in self.headers.items() if name not in names})


def read_tags(at: dict[str, Any], address: str) -> dict[str, str] | None:
    """None if the server has no such thing. Tags that may not be read may be the ones that close the object."""
    try:
        with explained("read the tags of", address):
            return _ask_for_tags(at)
    except DeniedError as error:
        if os.environ.get("UNSHADE_S3_TAGS") == "optional":
            return {}
        fix = "allow s3:GetObjectTagging, or set UNSHADE_S3_TAGS=optional if no access rule depends on tags"
        raise DeniedError(f"{error}; {fix}") from error
    except RefusedError:
        return None


def _ask_for_tags(at: dict[str, Any]) -> dict[str, str] | None:
    try:
        return {tag["Key"]: tag["Value"] for tag in client().get_object_tagging(**at).get("TagSet", ())}
    except ClientError as error:
        # A server that does not know the question sends the object, which boto3 takes for a failure.
        if "etag" in error.response.get("ResponseMetadata", {}).get("HTTPHeaders", {}):
            return None
        raise


def date_of(head: Any) -> int:
    """In nanoseconds since 1970."""
    with suppress(KeyError, ArithmeticError, ValueError):
        if abs(stated := int(Decimal(_metadata(head)[_DATE]).scaleb(9))) < 2**63:
            return stated
    return int(head["LastModified"].timestamp()) * 10**9


def _metadata(head: Any) -> dict[str, str]:
    """boto3 sends only ASCII, so other values take the form of RFC 2047, as AWS gives them."""
    return {
        name.lower(): value if value.isascii() else f"=?UTF-8?B?{base64.b64encode(_as_text(value).encode()).decode()}?="
        for name, value in head.get("Metadata", {}).items()
    }


def _as_text(header: Any) -> Any:
    """Headers are read as Latin-1 but sent as UTF-8."""
    if isinstance(header, str):
        with suppress(UnicodeError):
            return header.encode("latin-1").decode()
    return header
