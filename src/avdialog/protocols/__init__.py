"""Protocols: the ways in which an item is put to a model."""
