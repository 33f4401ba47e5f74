"""Stage 3: turn the hard mask into the share of light that each pixel lacks."""
