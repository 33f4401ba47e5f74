"""Fits a name to a disk that finds it too long, as it does a 255-byte name with `.png` added."""

import errno
import hashlib
import os
from pathlib import Path

_FITS_ANY_DISK = 143
"""In bytes. It is eCryptfs's limit, the lowest in use."""
_LONGEST_SUFFIX = 16


def fitted(root: Path, key: str) -> str:
    """`key`, with each part that the disk under `root` refuses cut to `start~hash.suffix`."""
    if len(key) * 4 <= _FITS_ANY_DISK:
        return key
    return "/".join(_shortened(name) if _is_too_long(root, name) else name for name in key.split("/"))


def _is_too_long(root: Path, name: str) -> bool:
    """The disk is asked, since some count bytes and others characters."""
    try:
        if len(os.fsencode(name)) > _FITS_ANY_DISK:
            (root / name).lstat()
    except (OSError, ValueError) as error:
        return isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG
    return False


def _shortened(name: str) -> str:
    suffix = Path(name).suffix[:_LONGEST_SUFFIX]
    ending = f"~{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}{suffix}"
    start = name[:_FITS_ANY_DISK]
    while len(os.fsencode(start + ending)) > _FITS_ANY_DISK:
        start = start[:-1]
    return start + ending
