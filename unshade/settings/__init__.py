"""The settings of every method, as frozen records. Nothing here imports an image library."""
