"""What can go wrong in a store. Each type asks something different of the caller."""

import errno


class StoreError(Exception):
    """Base of the stores' errors. The message names the file and the cause, and holds no secret."""


class MissingError(StoreError):
    """The file, or the place that was checked, is not there."""


class ChangedError(StoreError):
    """The file is not the version that the caller expected."""


class RefusedError(StoreError):
    """The store will not do this for this file, however often it is asked."""


class UnreachableError(StoreError):
    """The whole store is out of reach for now. No file is to blame."""


class UnmountedError(UnreachableError):
    """The folder is not on this machine any more. Its files are not gone, and nothing may be written in its place."""


class DiskFullError(StoreError):
    """There is no room left to write."""


_FULL = {errno.ENOSPC, errno.EDQUOT}
_ABOUT_ONE_FILE = {
    errno.EACCES,
    errno.EEXIST,
    errno.EFBIG,
    errno.EILSEQ,
    errno.EINVAL,
    errno.EISDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOTDIR,
    errno.ENOTEMPTY,
    errno.EPERM,
    errno.EROFS,
}


def is_about_one_file(error: OSError) -> bool:
    """Whether the file is at fault, and not the disk or the network under it."""
    return error.errno in _ABOUT_ONE_FILE


def from_os_error(error: OSError, action: str) -> StoreError:
    """The error to raise when `action`, such as "write /photos/a.jpg", met `error`."""
    if error.errno in _FULL:
        return DiskFullError(f"cannot {action}: the disk is full")
    kind = RefusedError if is_about_one_file(error) else UnreachableError
    return kind(f"cannot {action}: {error.strerror}")
