"""The submission format: every field that one may hold, and its limits."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from avdialog.protocols.dialogue.turns import MAX_TURNS
from avdialog.runs.folder import AUDIO_NAME_PATTERN
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import AssessorRecord, Manifest
from avdialog.scoring.ratings import LEVELS

FORMAT = 1
KIND = "avdialog submission"

_Audio = Annotated[str, Field(pattern=f"^{AUDIO_NAME_PATTERN.pattern}$")]
_Seconds = Annotated[float, Field(ge=-1e6, le=1e6)]
_Role = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)


class _Utterance(_Strict):
    start: _Seconds
    end: _Seconds
    text: str | None = None


class _Turn(_Strict):
    user: str
    emotion: str
    reply: str
    reply_audio: _Audio | None = None
    transcribed: str | None = None


class Said(_Strict):
    """All of a reply that scoring and judging read. Nothing else leaves the submitter's run."""

    text: str = ""
    audio: _Audio | None = None
    spoken: bool = False
    cut_off: bool = False
    turns: list[_Turn] = Field(default_factory=list, max_length=MAX_TURNS)
    stop_reason: str = ""
    utterances: list[_Utterance] = Field(default_factory=list, max_length=5000)
    untranscribed: bool = False
    #: For a saved choice, the option that each letter stood for.
    lettered: list[Annotated[int, Field(ge=0, lt=26)]] = Field(default_factory=list, max_length=26)
    removed: list[Literal["thinking", "prompt", "turns"]] = Field(
        default_factory=list, max_length=3
    )


class _Case(_Strict):
    scores: dict[str, Annotated[int, Field(ge=LEVELS[0], le=LEVELS[-1])]] = Field(
        default_factory=dict, min_length=1
    )
    right: bool = False


class Found(_Strict):
    """The same for a verdict."""

    text: str | None = None
    cases: dict[str, _Case] = Field(default_factory=dict)
    heard: dict[str, str] = Field(default_factory=dict)
    mos: dict[str, float] = Field(default_factory=dict)
    #: A cosine in single precision may pass 1 by a little.
    similarity: float = Field(default=0, ge=-1.00001, le=1.00001)
    error_probability: float | None = Field(default=None, ge=0, le=1)


class SubmittedReply(_Strict):
    key: str
    variant: str = ""
    status: Literal["ok", "refused"] = "ok"
    output: Said

    def line(self) -> JournalRecord:
        output = self.output.model_dump(exclude_unset=True)
        return JournalRecord(self.key, self.variant, status=self.status, output=output)


class SubmittedVerdict(_Strict):
    key: str
    variant: str = ""
    output: Found

    def line(self) -> JournalRecord:
        return JournalRecord(
            self.key, self.variant, output=self.output.model_dump(exclude_unset=True)
        )


class Submission(_Strict):
    format: int = FORMAT
    kind: Literal["avdialog submission"]
    name: str = Field(min_length=1, max_length=120)
    manifest: Manifest
    replies: list[SubmittedReply] = Field(min_length=1)
    #: By role, of the assessors that the manifest names.
    verdicts: dict[_Role, list[SubmittedVerdict]] = Field(default_factory=dict)
    #: What the model's replies cost, by the submitter's word.
    cost: float | None = Field(default=None, ge=0)
    #: The submitter's own, for a person who opens the file. A board never reads them.
    scores: Any = None


class OwnerVerdicts(_Strict):
    """A board owner's verdicts on one submission."""

    format: int = FORMAT
    assessors: dict[_Role, AssessorRecord]
    verdicts: dict[_Role, list[SubmittedVerdict]]


def recordings_of(output: Mapping[str, Any]) -> list[str]:
    """The names of a reply's own speech."""
    names = [output.get("audio"), *(turn.get("reply_audio") for turn in output.get("turns", ()))]
    return [name for name in names if name]
