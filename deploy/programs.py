"""Finds the programs that the local cluster and the tests run."""

import os
import shutil
from pathlib import Path

PREFIX = Path(__file__).resolve().parent.parent / ".servers"
"""Where `python -m deploy.install` puts conda-forge's packages."""

_OTHER_NAMES = {"chromium": ("chromium-browser", "google-chrome")}


class DeployError(Exception):
    """A program is missing or will not start. The message names the fix."""


def find(name: str) -> Path | None:
    """The machine's own copy comes first: PostgreSQL's user may be unable to enter root's checkout."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    search = os.pathsep.join(map(str, [os.environ.get("PATH", ""), *debian, "/usr/sbin", PREFIX / "bin"]))
    found = (shutil.which(alias, path=search) for alias in (name, *_OTHER_NAMES.get(name, ())))
    return next((Path(path) for path in found if path), None)


def require(name: str) -> Path:
    if path := find(name):
        return path
    raise DeployError(f"{name} is not installed; run `python -m deploy.install`")


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def open_to_all(path: Path) -> bool:
    """Whether any user may pass through the folders above `path`."""
    return all(folder.stat().st_mode & 0o001 for folder in path.resolve().parents if folder.exists())
