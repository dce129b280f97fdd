"""A reply with its item, as assessors and a task's `score` are given it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from avdialog.base.errors import InputError, MediaError, describe_user_error
from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment, MediaKind
from avdialog.runs.folder import RunAudio
from avdialog.runs.journal import JournalRecord
from avdialog.runs.outputs import TurnOutput, UtteranceOutput, submitted_part
from avdialog.scoring.cues import Timeline

_NO_AUDIO = RunAudio(None)


@contextmanager
def user_code(method: str, key: str) -> Iterator[None]:
    """Turn an exception in a method of a user's benchmark into an `InputError` with its line."""
    try:
        yield
    except (InputError, MediaError):
        raise
    except Exception as error:
        raise InputError(
            f"{key}: {method}() raised {describe_user_error(error)}.",
            f"correct {method}(), and repeat the command. The replies are kept.",
        ) from error


def _no_files(item: Item) -> ItemFiles:
    raise MediaError(f"{item.key}: only an assessor can read media, since scoring needs none.")


@dataclass(frozen=True)
class Response:
    """One reply to one item. Its properties open no file until their media is read."""

    item: Item
    reply: JournalRecord
    run_audio: RunAudio = _NO_AUDIO
    #: Opens the dataset, if it is not open yet.
    files: Callable[[Item], ItemFiles] = _no_files
    #: In scoring: by role, the submitted fields of each verdict.
    verdicts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def task(self) -> str:
        return self.item.task

    @property
    def prompt(self) -> str:
        """The prompt of the item's `Question`."""
        return str(self.item.inputs["prompt"])

    @property
    def answer(self) -> Any:
        """The answer of the item's `Question`."""
        return self.item.hidden["answer"]

    @property
    def text(self) -> str:
        """The model's own answer: for a dialogue or a stream, a line for each turn or utterance."""
        if "turns" in self.reply.output:
            return "\n".join(turn.reply for turn in self.turns)
        if "utterances" in self.reply.output:
            return "\n".join(each.text for each in self.utterances if each.text)
        return str(self.reply.output["text"])

    @property
    def turns(self) -> list[Any]:
        """A dialogue's turns, each with `user`, `emotion` and `reply`."""
        return [submitted_part(TurnOutput, turn) for turn in self.reply.output["turns"]]

    @property
    def utterances(self) -> list[Any]:
        """A stream's speech in order, each stretch with `start`, `end` and `text`."""
        return [submitted_part(UtteranceOutput, u) for u in self.reply.output["utterances"]]

    def played(self, time: float) -> float:
        """Return when a moment of a stream's media was played, which cued events may move."""
        return Timeline.of(self.item.hidden or self.item.inputs, self.reply.output).played(time)

    @property
    def speech(self) -> list[Attachment]:
        """The WAV files of what the model said: none, one, or one for each spoken turn."""
        output = self.reply.output
        names = [
            output.get("audio"),
            *(turn.get("reply_audio") for turn in output.get("turns", ())),
        ]
        return [Attachment("audio", self.run_audio.file(name)) for name in names if name]

    @property
    def media(self) -> list[Attachment]:
        """The files of the item's `Question`."""
        return [
            Attachment(kind, MediaFile(name, partial(self._read, kind, position)))
            for kind in sorted(get_args(MediaKind), reverse=True)  # as the model is sent them
            for position, name in enumerate(self.item.inputs[kind])
        ]

    def _read(self, column: str, position: int) -> bytes:
        return self.files(self.item)[column][position].read()
