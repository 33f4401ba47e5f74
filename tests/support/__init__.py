"""What the tests share, and the benchmarks borrow: servers, commands, pictures and injected faults."""
