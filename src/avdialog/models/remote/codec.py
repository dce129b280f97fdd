"""Fast base64 encoding and decoding."""

import pybase64


def encode(data: bytes) -> bytes:
    """Encode with pybase64. The standard library's base64 takes a third of a spoken turn's work."""
    return pybase64.b64encode(data)


def decode(text: str) -> bytes:
    """Decode padded base64. Raise `ValueError` for anything else."""
    return pybase64.b64decode(text, validate=True)
