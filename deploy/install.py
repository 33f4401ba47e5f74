"""Install the programs that `make cluster` and the tests need and this machine lacks.

They come from conda-forge into .servers/ where micromamba is installed, and otherwise from Debian's packages.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterable
from typing import NamedTuple

from deploy.programs import PREFIX, DeployError, find, is_root, open_to_all


class Need(NamedTuple):
    """A program, and the package that holds it in each place that has one."""

    program: str
    conda: str | None
    debian: str | None


SERVERS = (
    Need("redis-server", "redis-server", "redis-server"),
    Need("postgres", "postgresql", "postgresql"),
    Need("weed", "seaweedfs", None),
)
TEST_TOOLS = (
    Need("docker-compose", "docker-compose", "docker-compose"),
    Need("openssl", "openssl", "openssl"),
    Need("pgbouncer", None, "pgbouncer"),
    Need("chromium", None, "chromium"),
    Need("exiftool", None, "libimage-exiftool-perl"),
)


def install(needs: Iterable[Need]) -> None:
    missing = _missing(needs)
    if packages := [need.conda for need in missing if need.conda and _conda_serves(need)]:
        _from_conda_forge(packages)
    if packages := [need.debian for need in _missing(missing) if need.debian]:
        _from_debian(packages)
    if left := _missing(missing):
        raise DeployError("\n".join(["Could not install:", *map(_advice, left)]))


def _missing(needs: Iterable[Need]) -> list[Need]:
    return [need for need in needs if not find(need.program)]


def _conda_serves(need: Need) -> bool:
    """Under root, PostgreSQL runs as another user, who must be able to reach it."""
    return need.program != "postgres" or not is_root() or open_to_all(PREFIX)


def _from_conda_forge(packages: list[str]) -> None:
    if micromamba := shutil.which("micromamba"):
        verb = "install" if (PREFIX / "conda-meta").is_dir() else "create"
        _run(micromamba, verb, "-qy", "--prefix", str(PREFIX), "--override-channels", "-c", "conda-forge", *packages)


def _from_debian(packages: list[str]) -> None:
    sudo = [] if is_root() else ["sudo"]
    if all(map(shutil.which, [*sudo, "apt-get"])):
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120"]
        _run(*apt, "update")
        _run(*apt, "install", "--no-install-recommends", *packages)


def _run(*command: str) -> None:
    """A failure shows on the terminal, and what is still missing afterwards is reported."""
    print("+", *command, flush=True)
    subprocess.run(command, check=False)


def _advice(need: Need) -> str:
    ways = [
        f"install micromamba and run this again, which takes {need.conda} from conda-forge" if need.conda else "",
        f"run `apt-get install {need.debian}`" if need.debian else "",
        "put it on PATH yourself",
    ]
    return f"  {need.program}: " + ", or ".join(filter(None, ways))


def main() -> None:
    argparse.ArgumentParser(prog="python -m deploy.install", description=__doc__).parse_args()
    try:
        install(SERVERS + TEST_TOOLS)
    except DeployError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
