"""Stage 1: find glare, and restore the surface under it."""
