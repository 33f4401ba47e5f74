"""The boto3 client, and what its failures mean."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import boto3
import botocore.session
import urllib3.exceptions
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError
from botocore.utils import determine_content_length

from unshade_storage.objects.errors import (
    ChangedError,
    DiskFullError,
    MissingError,
    RefusedError,
    StoreError,
    UnreachableError,
)
from unshade_storage.objects.walk import version_of

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_CONFIG = Config(connect_timeout=5, read_timeout=30, max_pool_connections=32, tcp_keepalive=True)
_DEFAULTS = {
    "retry_mode": "standard",
    "max_attempts": 3,
    # boto3's default checksums are unknown to some stores. Content-MD5, which all know, guards each upload instead.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}
"""Each yields to its AWS_* variable, and to the profile."""
_SMALL_BODY = 2 << 20
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}

_BAD_CREDENTIALS = {"ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "SignatureDoesNotMatch"}
_PASSING = {
    "BadDigest",
    "ConditionalRequestConflict",
    "IncompleteBody",
    "InternalError",
    "NoSuchBucket",
    "NoSuchUpload",
    "RequestTimeTooSkewed",
    "RequestTimeout",
    "SlowDown",
}
_FULL = {"InsufficientStorage", "QuotaExceeded", "XMinioStorageFull"}
_CREDENTIALS_FIX = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


class DeniedError(RefusedError):
    """The server could do this, but the credentials lack the right."""


def client() -> "S3Client":
    """This process's client for the settings and credentials as they are now. One is slow to make."""
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    return _client(os.getpid(), variables, *(_stamp(os.environ.get(name, path)) for name, path in _FILES.items()))


def server() -> str:
    """The host and port that the client talks to."""
    return urlsplit(client().meta.endpoint_url).netloc.rpartition("@")[2]


def takes_credentials() -> bool:
    """Raises if the server is out of reach or calls them wrong. False if it only will not list its buckets."""
    with suppress(RefusedError, MissingError), explained("reach", server()):
        client().list_buckets()
        return True
    return False


def _stamp(path: str) -> str | None:
    with suppress(OSError, RuntimeError):
        return version_of(Path(os.path.expandvars(path)).expanduser().stat())
    return None


@lru_cache(maxsize=1)
def _client(*_cache_key: object) -> "S3Client":
    try:
        session = botocore.session.Session()
        for name, value in _DEFAULTS.items():
            if f"AWS_{name.upper()}" not in os.environ and name not in session.get_scoped_config():
                session.set_config_variable(name, value)
        session.get_component("event_emitter").register_last("before-call.s3", _send_small_bodies_at_once)
        return boto3.Session(botocore_session=session).client("s3", config=_CONFIG)
    except (BotoCoreError, ValueError) as error:
        raise UnreachableError(f"the AWS settings are wrong: {_without_logins(error)}") from None


def _send_small_bodies_at_once(params: dict[str, Any], **_: object) -> None:
    """boto3 asks leave for every upload, which costs a round trip."""
    if "Expect" in params["headers"] and (determine_content_length(params["body"]) or 0) < _SMALL_BODY:
        del params["headers"]["Expect"]


@contextmanager
def explained(verb: str, address: str) -> Iterator[None]:
    """Turn boto3's failures to `verb` the object at `address` into the stores' errors."""
    try:
        yield
    except ClientError as error:
        raise _from_answer(error, verb, address) from error
    except NoCredentialsError as error:
        raise UnreachableError(f"cannot {verb} {address}: no credentials; {_CREDENTIALS_FIX}") from error
    except ParamValidationError as error:
        raise RefusedError(f"cannot {verb} {address}: {' '.join(str(error).split())}") from error
    except (BotoCoreError, urllib3.exceptions.HTTPError) as error:
        raise UnreachableError(f"cannot {verb} {address}: {_without_logins(error)}") from error


def _from_answer(error: ClientError, verb: str, address: str) -> StoreError:
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
    details = error.response.get("Error", {})
    code = details.get("Code", "")
    failure = f"cannot {verb} {address}: {details.get('Message') or code}"
    if code in _BAD_CREDENTIALS:
        return UnreachableError(f"cannot {verb} {address}: the credentials are refused ({code}); {_CREDENTIALS_FIX}")
    if code in _FULL or status == 507:
        return DiskFullError(failure)
    if code == "PreconditionFailed" or status == 412:
        return ChangedError(f"{address} was changed meanwhile")
    if code in _PASSING or status in (408, 429) or (status >= 500 and code != "NotImplemented"):
        return UnreachableError(failure)
    if status == 404:
        return MissingError(f"{address} does not exist")
    return DeniedError(failure) if status == 403 else RefusedError(failure)


def _without_logins(error: Exception) -> str:
    """An endpoint's or a proxy's address may hold a password, and a query may be long."""
    return re.sub(r'(?<=//)[^/@\s]*@|\?[^"\s]*', "", str(error))
