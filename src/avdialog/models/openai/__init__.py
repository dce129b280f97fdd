"""`openai:NAME`: any server with OpenAI's chat completions."""

from avdialog.models.openai.model import OpenAIModel

__all__ = ["OpenAIModel"]
