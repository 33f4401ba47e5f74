"""What became of a file, and of each of its pages."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from unshade.reason import Reason

_LEFT_IN = (Reason.PARTLY_REMOVED, Reason.UNSURE, Reason.TOO_DARK)


@dataclass
class PageResult:
    label: str
    """The page's number. The second scan on a PDF's seventh page has "7-2"."""
    width: int
    height: int
    shadow_share: float
    highlight_share: float
    ratio: list[float] | None
    confidence: float | None
    reason: Reason
    layers: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The PNG files of the layers that the options asked for."""


@dataclass
class Rendered:
    """The figures are of all pages together. The size and `layers` are the first page's."""

    data: bytes | None = field(repr=False)
    """None where there was nothing to fix, so that the source's own bytes are the result.

    Empty for a mosaic or a PDF that `process_file` wrote, which may be larger than memory.
    """
    layers: dict[str, bytes] = field(default_factory=dict, repr=False)
    width: int = 0
    height: int = 0
    shadow_share: float = 0.0
    highlight_share: float = 0.0
    ratio: list[float] | None = None
    """Of the relit page with the most shadow."""
    confidence: float | None = None
    """The lowest."""
    reason: Reason = Reason.UNSUITABLE
    timings: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was dropped or stored differently, and what the stages had to say."""
    pages: list[PageResult] = field(default_factory=list, repr=False)
    file: Path | None = field(default=None, repr=False)
    """The `large_output` that `render` wrote in place of `data`."""

    @property
    def content(self) -> bytes | Path | None:
        return self.file or self.data

    def add(self, timings: dict[str, float], note: str | None) -> None:
        for step, seconds in timings.items():
            self.timings[step] = self.timings.get(step, 0.0) + seconds
        if note:
            self.notes.append(note)

    def sum_up(self) -> None:
        """Fill in the figures from `pages`, of which there must be one."""
        pages, first = self.pages, self.pages[0]
        self.layers, self.width, self.height = first.layers, first.width, first.height
        self.shadow_share = fmean(page.shadow_share for page in pages)
        self.highlight_share = fmean(page.highlight_share for page in pages)
        self.ratio = max(pages, key=lambda page: (page.ratio is not None, page.shadow_share)).ratio
        self.confidence = min((page.confidence for page in pages if page.confidence is not None), default=None)
        self.reason = _overall({page.reason for page in pages})


def _overall(reasons: set[Reason]) -> Reason:
    """A shadow that was left on one page is not hidden by the others."""
    if Reason.SHADOW_REMOVED in reasons:
        return Reason.SHADOW_REMOVED if reasons.isdisjoint(_LEFT_IN) else Reason.PARTLY_REMOVED
    return next(each for each in (*_LEFT_IN, *Reason) if each in reasons)
