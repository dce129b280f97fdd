"""The benchmarks and their common interface."""
