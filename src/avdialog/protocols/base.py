"""The base class of protocols, which put an item to the model under test."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.models.base import Capabilities, MediaKind, ModelAdapter, Request
from avdialog.models.settings import ModelSettings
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
    """Takes a job from its request to its final record. `__init__` must not load models."""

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

    def bind_model(self, model: ModelAdapter, capabilities: Capabilities) -> dict[str, str]:
        """Prepare for this model, and return the further conditions that depend on it.

        Raise `InputError`, before any request, if the model cannot take part.
        """
        return {}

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
