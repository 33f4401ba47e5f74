"""Injects faults into any Python process that has this folder on its PYTHONPATH. The product knows nothing of it.

A photo whose file ends in `!kill`, `!hang` or `!memory` does that to the process that decodes it. The variables:

    FAULT_SLEEP    seconds; the stages only sleep, and no image library is loaded
    FAULT_DELAY    seconds added to each photo, stage or window, until the file FAULT_HURRY exists
    FAULT_PAGE     a number of files: the listing's pages are that short, and take a second each
    FAULT_FREEZE   a file that holds an extension: the first worker about to write such a key removes the file, puts the
                   key in FAULT_FREEZE.key, and freezes
    FAULT_WINDOW   a file that holds a number: the first process to study that window removes the file and dies
    FAULT_FULL     a file; while it exists, every disk is full
    FAULT_WARM     a preset to load at start-up, which on a busy machine can take longer than a short time limit
    FAULT_VERSION  the version that unshade claims to be
"""

import ctypes
import errno
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def _exhaust_memory() -> None:
    import psutil

    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (256 << 20), hard))
    hoard = []
    try:
        while True:
            hoard.append(bytearray(64 << 20))
    finally:
        hoard.clear()
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


def _poisoned(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(data: bytes | None, *arguments: Any, **options: Any) -> Any:
        if data and data.endswith(b"!kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        if data and data.endswith(b"!hang"):
            ctypes.PyDLL(None).sleep(10_000)  # holds the interpreter, as a stuck decoder would
        if data and data.endswith(b"!memory"):
            _exhaust_memory()
        _delay()
        return function(data, *arguments, **options)

    return call


def _delay() -> None:
    if not Path(os.environ.get("FAULT_HURRY", "")).is_file():
        time.sleep(float(os.environ.get("FAULT_DELAY", 0)))


def _takes_order(variable: str, text: str) -> bool:
    """True for one process only, if the file that the variable names holds `text`."""
    with suppress(KeyError, FileNotFoundError):
        if (order := Path(os.environ[variable])).read_text() == text:
            order.unlink()
            return True
    return False


def _patch_windows(module: Any) -> None:
    def study_window(mosaic: Any, number: int, *others: Any, study: Any = module.study_window) -> Any:
        if _takes_order("FAULT_WINDOW", str(number)):
            os.kill(os.getpid(), signal.SIGKILL)
        _delay()
        return study(mosaic, number, *others)

    module.study_window = study_window


def _patch_files(module: Any) -> None:
    if preset := os.environ.get("FAULT_WARM"):
        from tests.support.photos import drawn

        photo, mask = drawn(0)
        module.render(photo, module.Recipe.preset(preset), module.OutputOptions(), mask=mask)
    module.render, module.advance = _poisoned(module.render), _poisoned(module.advance)


def _patch_store(module: Any) -> None:
    write = module.Store.write

    def faulty_write(store: Any, key: str, data: bytes, **terms: Any) -> Any:
        if Path(key).suffix and _takes_order("FAULT_FREEZE", Path(key).suffix):
            Path(os.environ["FAULT_FREEZE"]).with_suffix(".key").write_text(key)
            os.killpg(0, signal.SIGSTOP)
            time.sleep(0.5)  # the signal may stop this thread last
        return write(store, key, data, **terms)

    module.Store.write = faulty_write


def _patch_listing(module: Any) -> None:
    def slow_pages(*arguments: Any, pages: Any = module.pages) -> Iterator[Any]:
        for page in pages(*arguments):
            yield page
            time.sleep(1)

    if size := os.environ.get("FAULT_PAGE"):
        module.PAGE, module.pages = int(size), slow_pages


def _patch_compatibility(module: Any) -> None:
    if version := os.environ.get("FAULT_VERSION"):
        module.version = lambda: version


def _only_sleep(data: bytes, *arguments: Any, **options: Any) -> Any:
    time.sleep(float(os.environ["FAULT_SLEEP"]))
    measures = dict.fromkeys(("width", "height", "shadow_share", "highlight_share", "confidence"), 1)
    return SimpleNamespace(
        content=data + b"!", layers={}, pages=[], ratio=None, reason=None, timings={}, notes=[], **measures
    )


def _fsync_unless_full(descriptor: Any, fsync: Callable[[Any], None] = os.fsync) -> None:
    if Path(os.environ["FAULT_FULL"]).exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    fsync(descriptor)


_PATCHES = {
    "unshade.files": _patch_files,
    "unshade.mosaic.patches": _patch_windows,
    "unshade_storage.objects.store": _patch_store,
    "unshade_orchestrator.jobs.listing": _patch_listing,
    "unshade_worker.compatibility": _patch_compatibility,
}


class _Patcher:
    """Patches a module when the product imports it, so that nothing loads earlier than it would."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in _PATCHES else None
        if spec:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), _PATCHES[name](module))
        return spec  # type: ignore[no-any-return]


sys.meta_path.insert(0, _Patcher())
if "FAULT_FULL" in os.environ:
    os.fsync = _fsync_unless_full  # type: ignore[assignment]
if "FAULT_SLEEP" in os.environ:
    stand_ins: dict[str, Any] = {
        "unshade.files": SimpleNamespace(
            render=_only_sleep, later_pages=lambda *_: [], predict_memory=lambda *_: 0, __spec__=None
        ),
        "cv2": SimpleNamespace(setNumThreads=int, __spec__=None),
    }
    sys.modules.update(stand_ins)
