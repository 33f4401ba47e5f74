"""Numbers and names as the page prints them."""

from unshade_orchestrator import summary

_LONGEST_TEXT = 1100


def legible(text: str) -> str:
    """Printable, and no longer than any real path or message."""
    return summary.printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")


def figure(value: float) -> str:
    """Three significant digits at least, and never an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{float(f'{value:.3g}'):.6f}".rstrip("0").rstrip(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.{1 if 0 < seconds < 0.01 else 0}f} ms"
    return summary.duration(seconds)
