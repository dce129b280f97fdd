"""Scores of a run, and their tables."""
