"""Decides which batch runs next, and takes back those that stall."""
