"""Runs batches, in this machine's own pool or as a cluster's worker."""
