"""Tells a job's folder from the bare mount point that is left when its disk is unmounted.

Nothing may be written to a source, so there is no marker file. Device numbers change with each mounting and machine,
so they are no evidence either.
"""

import json
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from unshade_storage.mounts import mount_of, mounts
from unshade_storage.objects.staging import STAGING_PREFIX


class Landmark(NamedTuple):
    """A folder as the machine `host` saw it when a job began."""

    folder: str
    host: str
    mount_point: str
    inode: int
    keeps_inode: bool
    had_files: bool

    @classmethod
    def of(cls, folder: Path) -> "Landmark":
        had_files = _has_files(folder)  # first, since it wakes an automounter
        mount, inode = mount_of(folder), folder.stat().st_ino
        return cls(str(folder), socket.gethostname(), str(mount.point), inode, mount.keeps_inodes, had_files)

    def stands(self) -> bool:
        """Whether the folder is still that one. Another inode alone may mean a new mounting, or another machine."""
        folder = Path(self.folder)
        try:
            if folder.stat().st_ino == self.inode:
                return True
        except (FileNotFoundError, NotADirectoryError):
            return False
        if _has_files(folder):
            return not (self._is_local and self._is_unmounted())
        was_replaced = self._is_local and self.keeps_inode
        return not (self.had_files or was_replaced or (self.mount_point == self.folder and self._is_unmounted()))

    def left_a_bare_mount_point(self) -> bool:
        """Whether the disk is plainly missing, however long ago the landmark was taken."""
        return self._is_local and not _has_files(Path(self.mount_point)) and self._is_unmounted()

    @property
    def _is_local(self) -> bool:
        return self.host == socket.gethostname()

    def _is_unmounted(self) -> bool:
        return not mount_of(Path(self.folder)).point.is_relative_to(self.mount_point)


def survey(root: Path) -> str:
    """The landmarks of `root` and of the disks mounted inside it, as text."""
    found = [Landmark.of(root)]
    for point in {mount.point for mount in mounts() if root in mount.point.parents}:
        with suppress(OSError):
            found.append(Landmark.of(point))
    return json.dumps(found)


def parse(text: str | None) -> list[Landmark]:
    return [Landmark(*fields) for fields in json.loads(text or "[]")]


def _has_files(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(not entry.name.startswith(STAGING_PREFIX) for entry in entries)
    except FileNotFoundError:
        return False
    except (NotADirectoryError, PermissionError):
        return True
