"""Partner-Bench's data: rows, saved predictions and the dataset builder."""
