"""The submission format. Its outputs are built from the fields that are marked as submitted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError
from avdialog.base.validation import validate
from avdialog.benchmarks.base import Benchmark
from avdialog.protocols.base import PROTOCOLS
from avdialog.runs.journal import JournalRecord
from avdialog.runs.manifest import ROLE_PATTERN, AssessorRecord, Manifest
from avdialog.runs.outputs import joined_type, submitted_type

FORMAT = 1
KIND = "avdialog submission"

_Role = Annotated[str, Field(pattern=ROLE_PATTERN)]
#: One type for all protocols, since format 1 gives a missing reply an empty field of each.
AnyReply = joined_type("Reply", [entry.Output for entry in PROTOCOLS.values()])
if TYPE_CHECKING:
    SubmittedOutput = BaseModel
else:
    SubmittedOutput = submitted_type(AnyReply)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)


class SubmittedReply(_Strict):
    """A reply's marked fields. Nothing else of it leaves the submitter's run."""

    key: str
    variant: str = ""
    status: Literal["ok", "refused"] = "ok"
    output: SubmittedOutput

    def record(self) -> JournalRecord:
        output = self.output.model_dump(exclude_unset=True)
        return JournalRecord(self.key, self.variant, status=self.status, output=output)


class SubmittedVerdict(_Strict):
    """A verdict's marked fields, which `check_verdicts` holds to its assessor's type."""

    key: str
    variant: str = ""
    output: dict[str, Any]

    def record(self) -> JournalRecord:
        return JournalRecord(self.key, self.variant, output=self.output)


class Submission(_Strict):
    """One run's replies and verdicts, as a board takes them."""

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

    def records(self) -> Iterator[SubmittedReply | SubmittedVerdict]:
        """Yield the replies, and then the verdicts."""
        yield from self.replies
        for verdicts in self.verdicts.values():
            yield from verdicts


class OwnerVerdicts(_Strict):
    """A board owner's verdicts on one submission."""

    format: int = FORMAT
    assessors: dict[_Role, AssessorRecord]
    verdicts: dict[_Role, list[SubmittedVerdict]]


def check_verdicts(
    benchmark: Benchmark, verdicts: Mapping[str, Sequence[SubmittedVerdict]], where: str
) -> None:
    """Raise `InputError` unless each verdict has just its assessor's marked fields, in limits."""
    assessors = benchmark.declared_assessors()
    for role, records in verdicts.items():
        if role not in assessors:
            raise InputError(
                f'{where}: {benchmark.name} has no assessor "{role}".',
                "use the version of the benchmark that the board has.",
            )
        marked = submitted_type(assessors[role].Output)
        for number, verdict in enumerate(records, 1):
            validate(marked, verdict.output, f"{where}, {role} verdict {number}", as_json=True)


def recordings_of(output: Mapping[str, Any]) -> list[str]:
    """Return the names of the WAV files of a reply's own speech."""
    names = [output.get("audio"), *(turn.get("reply_audio") for turn in output.get("turns", ()))]
    return [name for name in names if name]
