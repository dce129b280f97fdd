"""Stage 3: who says each word, and the turns that two speakers take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from avdialog.media.files import MediaFile


class SpeakerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    min_second_share: float = Field(default=0.1, ge=0, le=0.5)
    min_turns: int = Field(default=3, ge=2)
    max_silence_s: float = Field(default=10, gt=0)


class Diariser:
    def __init__(self, settings: SpeakerSettings) -> None:
        raise NotImplementedError

    def turns(
        self,
        file: MediaFile,
        heard: dict[str, Any],
        rttm: Path | None,
        progress: Callable[[float], None],
    ) -> dict[str, Any]:
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        raise NotImplementedError
