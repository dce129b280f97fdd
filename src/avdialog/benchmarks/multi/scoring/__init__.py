"""MULTI-Bench's scores and diagnostic tables."""
