"""AVI-Bench."""
