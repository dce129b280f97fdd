"""MULTI-Bench's data: rows, saved predictions, the dataset builder and importers."""
