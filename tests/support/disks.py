"""Real mounts that no other process sees, and that need no root."""

import ctypes
import functools
import multiprocessing
import os
import subprocess
from pathlib import Path

import pytest

_NEW_USERS, _NEW_MOUNTS = 0x10000000, 0x20000
_NOT_ALLOWED = 77


def with_own_mounts(test):
    """Runs the test in a child process that may `mount` and `unmount`."""

    def enter(fixtures):
        uid, gid = os.getuid(), os.getgid()
        if ctypes.CDLL(None).unshare(_NEW_USERS | _NEW_MOUNTS):
            os._exit(_NOT_ALLOWED)
        for name, text in {"setgroups": "deny", "uid_map": f"0 {uid} 1", "gid_map": f"0 {gid} 1"}.items():
            Path("/proc/self", name).write_text(text)
        test(**fixtures)

    @functools.wraps(test)
    def run(**fixtures):
        child = multiprocessing.get_context("fork").Process(target=enter, args=(fixtures,))
        child.start()
        child.join()
        if child.exitcode == _NOT_ALLOWED:
            pytest.skip("this machine allows no mount namespace")
        assert child.exitcode == 0, "see the child's traceback below"

    return run


def mount(point, disk=None):
    """Mount the folder `disk`, or else a new and empty file system."""
    point.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", *(["--bind", disk] if disk else ["-t", "tmpfs", "none"]), point], check=True)


def unmount(point):
    subprocess.run(["umount", "--lazy", point], check=True)
