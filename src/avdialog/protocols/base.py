"""Protocols, which put an item to the model under test: their base class, settings and names."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import ClassVar, Literal, NamedTuple, Self

from pydantic import model_validator

from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item
from avdialog.judging.assessor import NONE
from avdialog.judging.speech import DEFAULT_RECOGNISER
from avdialog.media.noise import Noise, NoiseKind
from avdialog.models.base import Capabilities, ClockName, MediaKind, ModelAdapter, Request
from avdialog.models.registry import read_recogniser, read_voice
from avdialog.models.settings import ModelSettings
from avdialog.models.tts.settings import CHINESE_VOICE, DEFAULT_VOICE
from avdialog.runs import outputs
from avdialog.runs import settings as base_settings
from avdialog.runs.folder import RunAudio
from avdialog.runs.journal import Job, Journal, JournalRecord
from avdialog.runs.outputs import MAX_TURNS
from avdialog.runs.settings import Settings, setting

#: How many seconds we listen for past the end of a stream.
TAIL = 3.0
#: The `user` condition of dialogues that have no simulated user.
SCRIPTED = "scripted"
#: The condition that names the languages whose dialogues the voice cannot speak.
UNSPOKEN = "left_out"
#: The condition of a run in which some or all of the user's lines are recordings.
RECORDED = "user_speech"

_unsigned = partial(setting, decides="replies", signed=False)
_fixed = partial(_unsigned, fixed=True)

ProtocolName = Literal["single_turn", "spoken_turn", "dialogue", "stream"]


# The protocols' settings, which `--set` changes.
#
# Most are not signed by value, since a protocol's conditions name what they stand for.


class SpeechSettings(Settings):
    """The settings of a turn whose reply is spoken."""

    #: The ASR model that writes down speech that came without text, or `none`.
    recogniser: str = setting(DEFAULT_RECOGNISER, decides=("replies", "scores"), signed=False)


class DialogueSettings(SpeechSettings):
    """The settings of a dialogue."""

    #: Whether the model hears the user, or reads a transcript.
    input: Literal["audio", "transcript"] = setting("audio", decides="replies")
    #: The model that plays the user. Without it, the user follows a script.
    user: str | None = _unsigned(None)
    #: The model that picks the emotion of each of the user's lines. By default, `user`.
    emotion_model: str | None = _unsigned(None)
    #: The user's voice. Unless it is set, a built dataset's scripts play from its own recordings.
    voice: str = _unsigned(DEFAULT_VOICE)
    #: A table of `file, emotion, text`: example clips for a voice that clones.
    prompt_bank: str | None = _unsigned(None)
    #: The most turns in a dialogue.
    turns: int = _unsigned(MAX_TURNS, ge=1, le=MAX_TURNS)
    #: Seconds allowed for each side's part of a turn, with its retries. It may change on resuming.
    turn_timeout: float = _unsigned(900, gt=0)


class StreamSettings(SpeechSettings):
    """The settings of a stream."""

    #: False where a model's way of choosing when to speak is the very thing that is compared.
    SIGNS_TRIGGER: ClassVar[bool] = True
    #: True where the length of an answer matters more than when each of its sentences came.
    QUEUES_TEXT: ClassVar[bool] = False

    #: How the model's compute time counts. By default a stored run's, or else the model's own.
    clock: ClockName | None = _unsigned(None)
    #: Seconds of sound in each chunk that is sent.
    chunk: float = _fixed(0.04, ge=0.02, le=0.1)
    #: On the real clock, the seconds by which avdialog may be late. It may change on resuming.
    max_lag: float = _unsigned(0.1, gt=0)
    #: How often a late or broken stream on the real clock is run again. It may change on resuming.
    reruns: int = _unsigned(2, ge=0, le=10)
    #: Adds noise under the user, at this signal-to-noise ratio in dB.
    noise: float | None = _fixed(None, ge=-20, le=60)
    #: `room` is pink noise. `babble` is the item's own sound, reversed and overlaid eight times.
    noise_kind: NoiseKind = _unsigned("room")

    #: For a polled model: the seconds between requests.
    tick: float = _fixed(1.0, ge=0.1, le=600)
    #: For a polled model: how many recent frames go with a request.
    frames: int = _fixed(4, ge=1, le=256)
    #: For a polled model: the rate at which those frames are taken, a second.
    fps: float = _fixed(1.0, ge=0.01, le=30)
    #: For a polled model: the longest side of a frame, in pixels.
    max_side: int = _fixed(640, ge=16)
    #: For a polled model: the most seconds of sound or transcript in a request.
    sound: float = _fixed(120.0, ge=0.1, le=1800)

    @model_validator(mode="after")
    def _check_noise(self) -> Self:
        if self.noise is None and self.noise_kind != "room":
            raise ValueError("noise_kind needs a ratio in decibels, such as noise=10")
        return self

    def needs_words(self, item: Item) -> bool:
        """Return whether a run transcribes speech to this item that came without its text."""
        return True

    @property
    def background(self) -> Noise | None:
        """The noise that goes under the stream, if any."""
        return None if self.noise is None else Noise(self.noise_kind, self.noise)


def speech_models(settings: Settings, *, with_voice: bool = True) -> list[ModelSettings]:
    """Return the recogniser, and the engines of the user's voice, that these settings name."""
    models = []
    if isinstance(settings, SpeechSettings) and settings.recogniser != NONE:
        models.append(read_recogniser(settings.recogniser))
    if with_voice and isinstance(settings, DialogueSettings) and settings.input == "audio":
        models += read_voice(settings.voice)
    return models


def dialogue_cautions(conditions: Mapping[str, str]) -> list[str]:
    """Return what a reader must know of dialogues that were held under these conditions."""
    notes = []
    if conditions.get("input") == "transcript":
        notes.append("Transcript-fed: the model read the user's words, and heard nothing.")
    if conditions.get("user") == SCRIPTED:
        notes.append("Dialogues are scripted, not interactive: the user ignores the replies.")
    if RECORDED in conditions:
        some = "Some of the" if "user_voice" in conditions else "The"
        notes.append(f"{some} user's lines are recordings.")
    if conditions.get("user_voice", "").startswith("prosody_preset"):
        whose = "In the other lines, the user's" if RECORDED in conditions else "The user's"
        notes.append(f"{whose} emotions are presets of pitch, rate and gain, not acting.")
    if UNSPOKEN in conditions:
        voice = CHINESE_VOICE if conditions[UNSPOKEN] == "zh" else "V"
        notes.append(
            f"Dialogues in {conditions[UNSPOKEN]} are left out, since the user's voice cannot "
            f"make their words understood. Use --set voice={voice}, or --set input=transcript."
        )
    return notes


@dataclass(frozen=True)
class RunContext:
    """The model under test, and the run that keeps what it says."""

    model: ModelAdapter
    #: The model's capabilities in this run, after `--drop`.
    capabilities: Capabilities
    #: The benchmark's request for a job. It holds nothing that is hidden.
    request: Callable[[Job], Request]
    files: Callable[[Item], ItemFiles]
    journal: Journal
    audio: RunAudio


@dataclass(frozen=True)
class CostEstimate:
    """How a job would go, for an estimate of its cost."""

    #: Each request to the model, with a reply of the usual length.
    exchanges: Sequence[tuple[Request, str]]
    final: JournalRecord
    #: By party: the `requests`, `input_tokens` and `output_tokens` of others who take part.
    others: Mapping[str, Counter[str]] = field(default_factory=dict)


class Protocol(ABC):
    """Takes a job from its request to its final record. `__init__` must not load models."""

    def bind_data(self, dataset: Dataset) -> None:  # noqa: B027 - optional
        """Prepare for this dataset, before its items are selected."""

    def select(self, items: Sequence[Item]) -> Sequence[Item]:
        """Return those of a task's items that it can run. Raise `InputError` for a faulty one."""
        return items

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        """Return what else decides the replies to these tasks' items, for the signature."""
        return {}

    def parties(self, tasks: Collection[str]) -> dict[str, ModelSettings]:
        """Return the models that take part in `tasks` beside the one under test."""
        return {}

    async def open(self, tasks: Collection[str], concurrency: int | None) -> None:  # noqa: B027
        """Raise `InputError`, before the model is loaded, if a part cannot work."""

    def resume(self, conditions: Mapping[str, str]) -> None:  # noqa: B027 - optional
        """Take the conditions that the run has so far, before `bind_model`."""

    def bind_model(self, model: ModelAdapter, capabilities: Capabilities) -> dict[str, str]:
        """Prepare for this model, and return the further conditions that depend on it.

        Raise `InputError`, before any request, if the model cannot take part.
        """
        return {}

    def loop_conditions(self) -> dict[str, str]:
        """Return what `bind_model` would, for a model in the loop of a dataset's card."""
        return {}

    @property
    def is_timed(self) -> bool:
        """Whether a slow import would spoil a job under way. `bind_model` is called first."""
        return False

    def media_sent(self, capabilities: Capabilities) -> frozenset[MediaKind]:
        """Return the kinds of media that reach the model. `bind_model` is called first."""
        return capabilities.takes

    @abstractmethod
    async def run_job(self, job: Job, context: RunContext) -> JournalRecord:
        """Put one job to the model, and return its final record."""

    @abstractmethod
    def estimate(self, job: Job, request: Request) -> CostEstimate:
        """Return how a job would go, without sending, loading or writing anything."""

    async def close(self) -> None:  # noqa: B027 - optional
        """Release connections and threads."""


class ProtocolEntry(NamedTuple):
    """A protocol's class, by name so that scoring imports no media code, and its types."""

    target: str
    Settings: type[base_settings.Settings]
    Output: type[outputs.Output]

    def create(self, settings: base_settings.Settings) -> Protocol:
        kind = resolve_name(f"avdialog.protocols.{self.target}")
        protocol: Protocol = kind() if self.Settings is base_settings.Settings else kind(settings)
        return protocol


PROTOCOLS: dict[ProtocolName, ProtocolEntry] = {
    "single_turn": ProtocolEntry(
        "single_turn:SingleTurn", base_settings.Settings, outputs.ReplyOutput
    ),
    "spoken_turn": ProtocolEntry("single_turn:SpokenTurn", SpeechSettings, outputs.ReplyOutput),
    "dialogue": ProtocolEntry(
        "dialogue.protocol:Dialogue", DialogueSettings, outputs.DialogueOutput
    ),
    "stream": ProtocolEntry("duplex.protocol:Duplex", StreamSettings, outputs.StreamOutput),
}
