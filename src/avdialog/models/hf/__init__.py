"""Local models, run through the chat templates of transformers."""

from avdialog.models.hf.model import HFModel

__all__ = ["HFModel"]
