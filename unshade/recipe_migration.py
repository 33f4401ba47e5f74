"""Opens the recipes that released versions stored."""

from typing import Any


def migrated_relight(stored: dict[str, Any]) -> dict[str, Any]:
    """`local-ratio` (to 0.2.0) becomes `learned`, which has no vote to need `support` and no cap on its gain."""
    if stored.get("method", "local-ratio") != "local-ratio":
        return stored
    kept = {key: value for key, value in stored.items() if key not in ("support", "highest_gain")}
    return kept | {"method": "learned"} if "method" in stored else kept
