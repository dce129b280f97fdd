"""Base64, which is a third of the work in a spoken turn unless pybase64 does it."""

import pybase64


def encode(data: bytes) -> bytes:
    return pybase64.b64encode(data)


def decode(text: str) -> bytes:
    """Raises `ValueError` for anything but padded base64."""
    return pybase64.b64decode(text, validate=True)
