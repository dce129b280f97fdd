"""Evaluate models that see, hear and talk."""
