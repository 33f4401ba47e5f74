"""Stage 4: give the shadows their light back."""
