"""A job from the request to its end: checking, listing, planning and control."""
