"""Stage 2: where a video has speech, its language, and its words with their times."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from avdialog.media.files import MediaFile


class ListeningSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    whisper: str = "hf:openai/whisper-small"
    whisper_device: str | None = None
    languages: tuple[str, ...] = ("en", "zh")
    vad_threshold: float = Field(default=0.5, gt=0, lt=1)
    min_speech_share: float = Field(default=0.2, ge=0, le=1)
    max_loop_share: float = Field(default=0.5, ge=0, le=1)


class Listener:
    def __init__(self, settings: ListeningSettings) -> None:
        raise NotImplementedError

    def listen(self, file: MediaFile, progress: Callable[[float], None]) -> dict[str, Any]:
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        raise NotImplementedError
