"""Evaluating a model while it is trained."""
