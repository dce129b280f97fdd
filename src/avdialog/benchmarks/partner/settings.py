"""Partner-Bench's settings, from `--set` and `--prompts`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator

from avdialog.judging.speech import DEFAULT_RECOGNISER


class PartnerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: Whether the model hears the history, or reads it.
    input: Literal["audio", "transcript"] = "audio"
    prompts: str | None = None
    #: The context experiment: the history lengths to test, or True for all that the data supports.
    cliff: bool | tuple[PositiveInt, ...] = False
    recogniser: str = DEFAULT_RECOGNISER

    #: Whether the real next turns are scored too.
    human: bool = True
    #: The judge of reply speech, if not `--judge`; or "none".
    prosody_judge: str | None = None
    content_rubric: str | None = None
    prosody_rubric: str | None = None

    @field_validator("cliff", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) and "," in value else value

    @field_validator("cliff")
    @classmethod
    def _check_lengths(cls, value: bool | tuple[int, ...]) -> bool | tuple[int, ...]:
        if isinstance(value, tuple) and len(set(value)) < 2:
            raise ValueError("it needs two lengths or more, such as 1,2,4")
        return value if isinstance(value, bool) else tuple(sorted(set(value)))


ASSESSING = frozenset({"human", "prosody_judge", "content_rubric", "prosody_rubric"})
