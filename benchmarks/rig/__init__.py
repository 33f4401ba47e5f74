"""What the job system's benchmarks and tests share: photos, commands, workers and injected faults."""
