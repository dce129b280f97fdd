"""MULTI-Bench's settings, from `--set`, `--user` and `--prompts`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from avdialog.judging.speech import DEFAULT_RECOGNISER
from avdialog.protocols.dialogue.turns import MAX_TURNS


class MultiSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: Only the items in this language.
    lang: str | None = None
    #: Whether the model hears the user, or reads a transcript.
    input: Literal["audio", "transcript"] = "audio"
    prompts: str | None = None

    #: The model that plays the user. Without it, dialogues are scripted.
    user: str | None = None
    #: The model that picks each line's emotion, if not the user's own.
    emotion_model: str | None = None
    voice: str = "espeak"
    #: A table of `file, emotion, text`, for a voice that clones.
    prompt_bank: str | None = None
    turns: int = Field(default=MAX_TURNS, ge=1, le=MAX_TURNS)
    #: For each side's part of a turn, in seconds, with all its retries.
    turn_timeout: float = Field(default=900, gt=0, allow_inf_nan=False)

    #: The judge of reply speech, if not `--judge`; or "none".
    acoustic_judge: str | None = None
    #: Whether the text judge also rates each reply from the dialogue up to it.
    per_turn: bool = False
    acoustic_rubric: str | None = None
    text_rubric: str | None = None
    turn_rubric: str | None = None
    recogniser: str = DEFAULT_RECOGNISER
    mos: str = "dnsmos"


ASSESSING = frozenset(
    {"acoustic_judge", "per_turn", "recogniser", "mos"}
    | {"acoustic_rubric", "text_rubric", "turn_rubric"}
)
