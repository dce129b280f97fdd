"""Utilities for every layer: errors, optional extras, file reading and writing, and progress."""
