"""A run's state on disk, so that a stopped run resumes on any processor or GPU."""

from pathlib import Path
from typing import Any

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_HAS_BFLOAT16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()


def halved_precision(wanted: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it, which is several times faster there, and slower elsewhere."""
    return torch.autocast(DEVICE.type, torch.bfloat16, _HAS_BFLOAT16 and wanted)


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
