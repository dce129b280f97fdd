"""`gemini:NAME`: Google's generateContent."""

from avdialog.models.gemini.model import GeminiModel

__all__ = ["GeminiModel"]
