"""Base64, which is a third of the work in a spoken turn unless pybase64 does it."""

import base64
from importlib import import_module
from importlib.util import find_spec

# It has the standard module's interface, and gives the same bytes.
_CODEC = import_module("pybase64") if find_spec("pybase64") else base64


def encode(data: bytes) -> bytes:
    return bytes(_CODEC.b64encode(data))


def decode(text: str) -> bytes:
    """Raises `ValueError` for anything but padded base64."""
    return bytes(_CODEC.b64decode(text, validate=True))
