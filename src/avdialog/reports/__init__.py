"""A run's scores, comparisons of runs, and their tables and pages."""
