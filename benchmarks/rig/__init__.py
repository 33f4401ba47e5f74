"""What the benchmarks share: a place to run in, large ledgers, latency, and the cost of a command."""
