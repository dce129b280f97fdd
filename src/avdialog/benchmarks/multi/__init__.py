"""MULTI-Bench: emotional intelligence in spoken dialogue."""
