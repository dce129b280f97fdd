"""Adapters for `python:` models, which users write themselves."""
