"""The file systems that are mounted on this machine."""

from pathlib import Path
from typing import NamedTuple

import psutil

_NETWORK = {
    *("9p", "afpfs", "afs", "beegfs", "ceph", "cifs", "gfs2", "gpfs", "lustre", "nfs", "nfs4", "ocfs2", "panfs"),
    *("smb3", "smbfs", "vboxsf", "virtiofs", "webdav", "fuse.ceph-fuse", "fuse.glusterfs", "fuse.gvfsd-fuse"),
    *("fuse.gcsfuse", "fuse.juicefs", "fuse.rclone", "fuse.s3fs", "fuse.sshfs"),
}
_WITHOUT_INODES = ("exfat", "fat", "fuse", "msdos", "vfat")


class Mount(NamedTuple):
    point: Path
    kind: str
    is_network: bool

    @property
    def keeps_inodes(self) -> bool:
        """Whether a folder has the same inode number each time it is looked at."""
        return not (self.is_network or self.kind.lower().startswith(_WITHOUT_INODES))


def mounts() -> list[Mount]:
    """In the order of mounting. An automounter's waiting point is no mount."""
    return [
        Mount(Path(found.mountpoint), found.fstype, found.fstype in _NETWORK or "remote" in found.opts.split(","))
        for found in psutil.disk_partitions(all=True)
        if found.fstype != "autofs"
    ]


def mount_of(path: Path) -> Mount:
    """The file system that holds `path`, which must be free of links."""
    above = [mount for mount in reversed(mounts()) if path.is_relative_to(mount.point)]
    unlisted = Mount(Path(path.anchor), "", path.anchor.startswith("\\\\"))
    return max(above, key=lambda mount: len(mount.point.parts), default=unlisted)
