"""Benchmarks, all on loopback. Run `make bench ARGS=--help`."""
