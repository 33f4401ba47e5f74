"""Stage 2: find the shadows."""
