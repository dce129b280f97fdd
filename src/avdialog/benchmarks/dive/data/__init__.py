"""DIVE's data: rows, saved predictions and the dataset builder."""
