"""Runs the cluster's servers on one machine without Docker, for development and for the tests."""
