"""A run's state on disk, so that a stopped run resumes on any processor or GPU."""

from pathlib import Path
from typing import Any

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def save(path: Path, step: int, **parts: Any) -> None:
    """`parts` have a `state_dict`."""
    torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def resume(path: Path, **parts: Any) -> int:
    """Load `parts` if there is a checkpoint, and say how many steps are done."""
    if not path.exists():
        return 0
    saved = torch.load(path, map_location=DEVICE)
    for name, part in parts.items():
        part.load_state_dict(saved[name])
    return int(saved["step"])
