"""Sweeps: several models against several benchmarks, from one plan file."""
