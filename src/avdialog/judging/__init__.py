"""Assessors: whatever needs a model after the reply."""
