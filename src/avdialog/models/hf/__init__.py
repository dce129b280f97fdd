"""Local models, run through the chat templates of transformers."""

from avdialog.models.hf.model import HFModel
from avdialog.models.hf.sources import revision

__all__ = ["HFModel", "revision"]
