"""Speech recognition (ASR): the `Recogniser` interface, and an adapter for each kind of model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from avdialog.models.asr.base import Recogniser
    from avdialog.models.registry import open_recogniser, read_recogniser

__all__ = ["Recogniser", "open_recogniser", "read_recogniser"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    home = "asr.base" if name == "Recogniser" else "registry"
    return getattr(import_module(f"avdialog.models.{home}"), name)
