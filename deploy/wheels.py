"""Check that unshade installs from wheels alone, with no compiler, on each platform that the README names.

uv resolves the dependencies for each, from PyPI or the index in UV_DEFAULT_INDEX. Nothing is installed.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PLATFORMS = {
    "Linux on x86-64": "x86_64-manylinux_2_28",
    "Linux on Arm": "aarch64-manylinux_2_28",
    "macOS 15 on Apple silicon": "aarch64-apple-darwin",
    "Windows on x86-64": "x86_64-pc-windows-msvc",
}
_PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def resolve(platform: str, python: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "uv", "pip", "compile", str(_PROJECT), "--only-binary=:all:", "--no-header"]
    command += [f"--python-platform={PLATFORMS[platform]}", f"--python-version={python}"]
    env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def main() -> None:
    targets = list(product(PLATFORMS, PYTHONS))
    with ThreadPoolExecutor(len(targets)) as threads:
        outcomes = list(threads.map(lambda target: resolve(*target), targets))
    for (platform, python), done in zip(targets, outcomes, strict=True):
        verdict = "ok" if "pymaxflow==" in done.stdout else "ok, without the preset guo"
        print(f"{platform}, Python {python}: {done.stderr if done.returncode else verdict}")
    sys.exit(any(done.returncode for done in outcomes))


if __name__ == "__main__":
    main()
