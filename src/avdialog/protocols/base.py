"""How an item is put to a model."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.models.base import Capabilities, MediaKind, ModelAdapter, Request
from avdialog.runs.folder import RunAudio
from avdialog.runs.journal import Job, Journal, JournalRecord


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
    """Takes one job to its final line. Making one must cost nothing."""

    async def open(self, concurrency: int | None) -> None:  # noqa: B027 - optional
        """Raise `InputError`, before the model is loaded, if a part cannot work."""

    def admit(self, model: ModelAdapter, capabilities: Capabilities) -> dict[str, str]:
        """The conditions under which this model takes part, for the signature.

        Raise `InputError`, before any request, if it cannot.
        """
        return {}

    def media_sent(self, capabilities: Capabilities) -> frozenset[MediaKind]:
        """Return the kinds of media that reach the model. `admit` is called first."""
        return capabilities.takes

    @abstractmethod
    async def play(self, job: Job, context: RunContext) -> JournalRecord: ...

    @abstractmethod
    def estimate(self, job: Job, request: Request) -> CostEstimate:
        """This sends, loads and writes nothing."""

    async def close(self) -> None:  # noqa: B027 - optional
        """Release connections and threads."""
