"""What the benchmarks of live streams share: their rows, predictions and blind policies."""
