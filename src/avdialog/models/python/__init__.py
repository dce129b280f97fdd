"""Adapters for the user's own code: `python:` specs, and plug-ins from other packages."""
