"""Who may open a file, and making files and folders that nobody else may."""

import os
import stat
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

_READ, _WRITE, _ENTER, _ALL = 4, 2, 1, 7
_ANYONE = -1
_ACL = "system.posix_acl_access"
_ACL_NAMED_USER, _ACL_GROUP, _ACL_NAMED_GROUP = 2, 4, 8

_UMASK = os.umask(0o077)  # it can be read only by setting it, which is no longer safe once threads run
os.umask(_UMASK)


class Permissions(NamedTuple):
    """The rwx bits of each class, and who is meant by the owner and the group."""

    owner: int
    group: int
    others: int
    uid: int = _ANYONE
    gid: int = _ANYONE

    @classmethod
    def of(cls, path: Path, *, seen_from: Path) -> "Permissions":
        """What `path` allows, less what the folders above it bar. Those that also hold `seen_from` guard both."""
        allowed = cls._own(path)
        for folder in path.parents:
            if folder in seen_from.parents:
                break
            gate = cls._own(folder)
            allowed &= cls(_ALL, _ALL * (gate.group & _ENTER), _ALL * (gate.others & _ENTER), gate.uid, gate.gid)
        return allowed

    @classmethod
    def _own(cls, path: Path) -> "Permissions":
        status = path.stat()
        owner, group, others = (status.st_mode >> shift & _ALL for shift in (6, 3, 0))
        for tag, bits in _acl(path):
            # With an ACL the mode's group bits are only a ceiling, and a named entry may shut someone out.
            if tag in (_ACL_GROUP, _ACL_NAMED_USER):
                group &= bits
            elif tag == _ACL_NAMED_GROUP:
                others &= bits
        return cls(owner, group, others & group, status.st_uid, status.st_gid)

    def __and__(self, other: "Permissions") -> "Permissions":
        """What both allow. A file has one group, so of two the one that is left more stays."""
        if self.gid == other.gid:
            group, gid = self.group & other.group, self.gid
        else:
            both = (self.group & other.others, self.gid), (other.group & self.others, other.gid)
            group, gid = max(both, key=lambda each: each[0])
        uid = self.uid if other.others or self.uid == other.uid else other.uid if self.others else _ANYONE
        return Permissions(self.owner & other.owner, group, self.others & other.others, uid, gid)

    def create(self, path: Path) -> BinaryIO:
        """Open a new file. It is no more open than this from its first moment, and the umask narrows it further."""
        allowed = self._for_a_file()
        file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, allowed._mode_in_any_group))  # noqa: SIM115
        allowed._hand_over(file.fileno())
        return file

    def make_folder(self, path: Path) -> None:
        """Make the folder on the terms of `create`, unless it exists."""
        allowed = self._replace(owner=_ALL)
        with suppress(FileExistsError):
            path.mkdir(allowed._mode_in_any_group)
            if sys.platform != "win32":
                descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
                allowed._hand_over(descriptor)
                os.close(descriptor)

    def narrow(self, path: Path) -> None:
        """Take from a file what it allows beyond this."""
        allowed = (self & self._own(path))._for_a_file()
        if allowed._mode != path.stat().st_mode & 0o666:
            path.chmod(allowed._mode_in_any_group)
            with path.open("rb") as file:
                allowed._hand_over(file.fileno())

    def _for_a_file(self) -> "Permissions":
        needed = _READ | _WRITE * (sys.platform == "win32")  # Windows cannot replace a read-only file
        return Permissions((self.owner | needed) & ~_ENTER, self.group & ~_ENTER, self.others & ~_ENTER, *self[3:])

    @property
    def _mode(self) -> int:
        return self.owner << 6 | self.group << 3 | self.others

    @property
    def _needs_its_group(self) -> bool:
        return bool(self.group & ~self.others & ~_WRITE)

    @property
    def _mode_in_any_group(self) -> int:
        return self._replace(group=self.others)._mode if self._needs_its_group else self._mode

    def _hand_over(self, descriptor: int) -> None:
        """Let in the owner and the group, where this process may name them. If it may not, they stay out."""
        if self._needs_its_group:
            with suppress(OSError):
                os.fchown(descriptor, _ANYONE, self.gid)
                if _acl(descriptor):  # inherited from the folder; its entries would gain the group's bits
                    os.removexattr(descriptor, _ACL)
                os.fchmod(descriptor, os.fstat(descriptor).st_mode & stat.S_ISGID | self._mode & ~_UMASK)
        if not self.others and self.uid != _ANYONE:
            with suppress(OSError):
                os.fchown(descriptor, self.uid, _ANYONE)


OPEN = Permissions(_ALL, _ALL, _ALL)
"""Whatever the umask allows."""
PRIVATE = Permissions(_ALL, 0, 0)


def _acl(file: Path | int) -> list[tuple[int, int]]:
    """The tag and the bits of each entry of a POSIX ACL."""
    if sys.platform == "linux":
        with suppress(OSError):
            return list(struct.iter_unpack("<HH4x", os.getxattr(file, _ACL)[4:]))
    return []
