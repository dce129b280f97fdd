"""How an item is put to a model."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from avdialog.data.dataset import Files
from avdialog.data.items import Item
from avdialog.models.turn import Request, TurnModel
from avdialog.runs.audio import RunAudio
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal, Line


@dataclass(frozen=True)
class Sitting:
    """The model under test, and the run that keeps what it says."""

    model: TurnModel
    #: The benchmark's request for a job. It holds nothing that is hidden.
    request: Callable[[Job], Request]
    files: Callable[[Item], Files]
    journal: Journal
    audio: RunAudio


@dataclass(frozen=True)
class Rehearsal:
    """How a job would go, for an estimate of its cost."""

    #: Each request to the model, with a reply of the usual length.
    exchanges: Sequence[tuple[Request, str]]
    final: Line
    #: By party: the `requests`, `input_tokens` and `output_tokens` of others who take part.
    others: Mapping[str, Counter[str]] = field(default_factory=dict)


class Protocol(ABC):
    """Takes one job to its final line. Making one must cost nothing."""

    async def open(self, concurrency: int | None) -> None:  # noqa: B027 - optional
        """Raise `InputError`, before the model is loaded, if a part cannot work."""

    def admit(self, model: TurnModel) -> dict[str, str]:
        """The conditions under which this model takes part, for the signature.

        Raise `InputError`, before any request, if it cannot.
        """
        return {}

    @abstractmethod
    async def play(self, job: Job, sitting: Sitting) -> Line: ...

    @abstractmethod
    def rehearse(self, job: Job, request: Request) -> Rehearsal:
        """This sends, loads and writes nothing."""

    async def close(self) -> None:  # noqa: B027 - optional
        """Release connections and threads."""
