"""The types of what protocols and assessors store, with the fields that may be submitted."""

from collections.abc import Iterable, Mapping
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, create_model

from avdialog.runs.folder import AUDIO_NAME_PATTERN
from avdialog.scoring.cues import MAX_EVENTS

MAX_TURNS, MAX_STOPS = 10, 5000
_MARK = object()
_Time = Annotated[float, Field(ge=0, le=1e6)]
_AudioName = Annotated[str, Field(pattern=f"^{AUDIO_NAME_PATTERN.pattern}$")]


def submitted(default: Any = ..., **limits: Any) -> Any:
    """Mark a field of an `Output` as one that scoring reads, and that `submit` therefore sends.

    `limits` are those of pydantic's `Field`, such as `ge` and `max_length`. A board enforces them.
    """
    field = Field(default, **limits)
    field.metadata.append(_MARK)
    return field


class Output(BaseModel):
    """The type of a reply or a verdict. Fields without `submitted()` never leave the machine."""

    model_config = ConfigDict(allow_inf_nan=False)


@cache
def submitted_type(output: type[Output], *, strict: bool = True) -> type[BaseModel]:
    """Build the model of an output's marked fields. If not `strict`, it drops the others."""

    def narrowed(annotation: Any) -> Any:
        origin = get_origin(annotation)
        if origin is None:
            nested = isinstance(annotation, type) and issubclass(annotation, Output)
            return submitted_type(annotation, strict=strict) if nested else annotation
        arguments = tuple(map(narrowed, get_args(annotation)))
        return reduce(or_, arguments) if origin in (Union, UnionType) else origin[arguments]

    fields: dict[str, Any] = {
        name: (narrowed(field.annotation), field)
        for name, field in output.model_fields.items()
        if _MARK in field.metadata
    }
    config = ConfigDict(extra="forbid" if strict else "ignore", strict=strict, allow_inf_nan=False)
    return create_model(output.__name__, __config__=config, **fields)


def joined_type(name: str, outputs: Iterable[type[Output]]) -> type[Output]:
    """Build an output that has the fields of all these."""
    fields: dict[str, Any] = {
        key: (field.annotation, field)
        for each in outputs
        for key, field in each.model_fields.items()
    }
    return create_model(name, __base__=Output, **fields)


def submitted_part(output: type[Output], stored: Mapping[str, Any]) -> BaseModel:
    """Return the marked fields of a stored output. Raise `ValidationError` if they do not fit."""
    return submitted_type(output, strict=False).model_validate(_encodable(stored))


def _encodable(value: Any) -> Any:
    """Replace lone surrogates, which a model may write and UTF-8 cannot hold."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, Mapping):
        return {key: _encodable(each) for key, each in value.items()}
    return list(map(_encodable, value)) if isinstance(value, list | tuple) else value


class ReplyOutput(Output):
    """The output of a single turn. Its `text` is the model's own answer."""

    text: str = submitted("")
    audio: _AudioName | None = submitted(None)
    #: Whether the model speaks, so that a reply without `audio` is an empty one.
    spoken: bool = submitted(False)
    cut_off: bool = submitted(False)
    #: For a saved choice: the option that each letter stood for.
    lettered: list[Annotated[int, Field(ge=0, lt=26)]] = submitted([], max_length=26)
    #: What `text` lacks of the reply as it was written, which is `raw`.
    removed: list[Literal["thinking", "prompt", "turns"]] = submitted([], max_length=3)
    raw: str = ""
    thinking: str = ""
    notes: list[str] = []


class TurnOutput(Output):
    """A line of the user's in a dialogue, and the reply to it."""

    user: str = submitted()
    emotion: str = submitted()
    reply: str = submitted()
    reply_audio: _AudioName | None = submitted(None)
    #: The ASR model that wrote `reply`, if the model answered in speech alone.
    transcribed: str | None = submitted(None)
    user_audio: _AudioName | None = None
    #: Seconds from the request to the whole reply.
    latency: float | None = None
    raw: str | None = None


class DialogueOutput(ReplyOutput):
    """The output of a dialogue."""

    turns: list[TurnOutput] = submitted([], max_length=MAX_TURNS)
    stop_reason: str = submitted("")


class UtteranceOutput(Output):
    """One stretch of a model's speech, in seconds on the input's clock."""

    start: float = submitted(ge=-1e6, le=1e6)
    end: float = submitted(ge=-1e6, le=1e6)
    text: str | None = submitted(None)


class StreamOutput(ReplyOutput):
    """The output of a stream."""

    utterances: list[UtteranceOutput] = submitted([], max_length=5000)
    #: Whether there is speech without words, since no recogniser was named.
    untranscribed: bool = submitted(False)
    #: When each cued event began.
    event_starts: list[_Time] = submitted([], max_length=MAX_EVENTS)
    #: When the model cut its own speech short.
    stops: list[_Time] = submitted([], max_length=MAX_STOPS)
    #: Whether the utterances are the words of a Full-Duplex-Bench transcript, as it timed them.
    timed_words: bool = submitted(False)
