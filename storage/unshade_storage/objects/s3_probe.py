"""Finds out how a server can keep a late writer from replacing a newer file. What it claims is no evidence."""

from collections.abc import Callable
from contextlib import suppress

from unshade_storage.objects.errors import ChangedError, MissingError, RefusedError
from unshade_storage.objects.s3_client import DeniedError
from unshade_storage.objects.store import MISSING

_NO_SUCH_VERSION = "0" * 32


def heeds_conditions(write: Callable[[str], str]) -> bool:
    """`write` writes one new key on the condition that it is given. Raises if nothing may be written."""
    try:
        version = write(MISSING)
    except DeniedError:
        raise
    except (RefusedError, ChangedError):
        return False
    try:
        for wrong in (MISSING, _NO_SUCH_VERSION):
            with suppress(ChangedError, DeniedError):
                write(wrong)
                return False
        with suppress(DeniedError):  # a policy that lets nothing be replaced is safe too
            write(version)
    except (RefusedError, ChangedError, MissingError):
        return False
    return True
