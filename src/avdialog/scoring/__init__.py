"""Pure scoring functions and statistics."""
