"""Scenes and sounds for the open suites."""
