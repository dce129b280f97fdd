"""The journal, which appends each result to a JSON Lines file, and its jobs and steps."""

import json
import os
import secrets
import sys
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from avdialog.base.errors import InputError, ItemError
from avdialog.base.writers import write_error
from avdialog.data.items import CompressedRecords, Item

RecordStatus = Literal["ok", "refused", "failed"]
#: The step that holds the final result of an item.
FINAL = "final"
#: The steps of a simulated user start with its name, and their usage is counted apart.
USER, EMOTION = "user", "emotion"
#: Nor do a job's own records hold what a paid voice or recogniser used, or what a request that
#: got no response is taken to have cost. Each of those has a step of its own.
VOICE, RECOGNISER, UNANSWERED = BILLED_APART = "voice", "recogniser", "unanswered"
PARTIES = USER, EMOTION, *BILLED_APART
#: An output flag: no model answered for this record, so it has no token counts.
UNASKED = "unasked"
#: The key of an output that holds a cascade's transcripts and captions, where no step does.
PERCEIVED = "perceived"


@dataclass(frozen=True)
class JournalRecord:
    """The result of one step of one job. A failed record's output is `{"error": message}`."""

    key: str
    variant: str = ""
    step: str = FINAL
    status: RecordStatus = "ok"
    output: Mapping[str, Any] = field(default_factory=dict)
    usage: Mapping[str, float] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.status == "failed"


def imported_output(reply: Any) -> dict[str, Any]:
    """Wrap an imported reply as an output. A number or object is kept as JSON, and marked."""
    if reply is None or isinstance(reply, str):
        return {"text": reply}
    return {"text": json.dumps(reply, ensure_ascii=False), "not_text": True}


class UsageTotals:
    """One model's tokens and cost, including failed attempts."""

    def __init__(self) -> None:
        #: `replies` and `priced` count the records with a result and with a cost.
        self.usage: Counter[str] = Counter()
        #: The part of `usage` that comes from records without a cost.
        self.unpriced: Counter[str] = Counter()
        self.most_input_tokens = 0.0

    def add(self, usage: Mapping[str, float], *, reply: bool) -> None:
        for name, count in usage.items():
            self.usage[name] += count  # type: ignore[assignment]
            if "cost" not in usage:
                self.unpriced[name] += count  # type: ignore[assignment]
        self.most_input_tokens = max(self.most_input_tokens, usage.get("input_tokens", 0))
        self.usage["priced"] += "cost" in usage
        self.usage["replies"] += reply


class Journal:
    """The records in a folder's JSON Lines files. Each process appends to a file of its own.

    A step's result is its first record that did not fail or, until there is one, its last failure.
    With no folder, records are kept in memory only. Final records are read through `view`.
    """

    def __init__(
        self, folder: Path | None, view: Callable[[JournalRecord], JournalRecord] | None = None
    ) -> None:
        self._view = view
        #: By party: one of `PARTIES`, or "" for the model or assessor whose journal this is.
        self.usage_totals: defaultdict[str, UsageTotals] = defaultdict(UsageTotals)
        #: By variant and key, then by party, for the jobs whose steps used something.
        self._steps_usage: dict[tuple[str, str], defaultdict[str, Counter[str]]] = {}
        self._folder = folder
        self._own_file: tuple[Path, int] | None = None
        self._read_to: dict[Path, int] = {}
        self._records = CompressedRecords(lambda raw: self._apply_view(_decode_record(raw)))
        #: By variant and step, then by key: the record's number, bit-inverted if it failed.
        self._numbers: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self.reload()

    def reload(self) -> None:
        """Read the records that other processes have appended since the last read."""
        if self._folder:
            for path in sorted(self._folder.glob("*.jsonl")):
                self._read(path)

    def get(self, key: str, variant: str = "", step: str = FINAL) -> JournalRecord | None:
        """Return a step's result, which may be a failure, or None if it has no record."""
        number = self._numbers[variant, step].get(key)
        return None if number is None else self._records[max(number, ~number)]

    def done(self, key: str, variant: str = "", step: str = FINAL) -> bool:
        """Return whether a step has a record that did not fail."""
        return self._numbers[variant, step].get(key, -1) >= 0

    def tried(self, key: str, variant: str = "") -> bool:
        """Return whether a job has a final record, even a failed one."""
        return key in self._numbers[variant, FINAL]

    def results(self, variant: str = "") -> Mapping[str, JournalRecord]:
        """Return the final records that did not fail, by key."""
        return _Results(self._numbers[variant, FINAL], self._records)

    def steps(self) -> Iterator[tuple[str, str, str]]:
        """Yield the key, variant and name of each finished step but the final, oldest first."""
        numbered = (
            (number, key, variant, step)
            for (variant, step), numbers in self._numbers.items()
            if step != FINAL
            for key, number in numbers.items()
            if number >= 0
        )
        return (each[1:] for each in sorted(numbered))

    def steps_usage(self, key: str, variant: str = "") -> Mapping[str, Mapping[str, float]]:
        """Return the usage of a job's steps by party. Its final record holds only the rest."""
        return self._steps_usage.get((variant, key), {})

    def has_results(self) -> bool:
        return any(number >= 0 for each in self._numbers.values() for number in each.values())

    def add(self, records: Iterable[JournalRecord]) -> None:
        """Append records unbuffered, so that a kill loses none."""
        for record in records:
            raw = json.dumps(vars(record)).encode()
            if self._folder:
                self._write(self._folder, raw + b"\n")
            self._index(raw, record)

    def sync(self) -> None:
        """Flush this process's records to disk, against a power cut. This may be slow."""
        # It may run in a thread while the file is being closed.
        with suppress(OSError):
            if own := self._own_file:
                os.fsync(own[1])

    def close(self) -> None:
        self.sync()
        own, self._own_file = self._own_file, None
        if own:
            os.close(own[1])

    def _apply_view(self, record: JournalRecord) -> JournalRecord:
        return self._view(record) if self._view and record.step == FINAL else record

    def _index(self, raw: bytes, record: JournalRecord) -> None:
        """Add a record to the in-memory index and the usage totals."""
        stem, job = record.step.partition("-")[0], (record.variant, record.key)
        party = stem if stem in PARTIES else ""
        if record.usage and record.step != FINAL and party not in BILLED_APART:
            self._steps_usage.setdefault(job, defaultdict(Counter))[party].update(record.usage)
        single_step = record.step == FINAL and not record.failed and job not in self._steps_usage
        asked = single_step and not record.output.get(UNASKED)
        self.usage_totals[party].add(record.usage, reply=bool(record.usage) or asked)
        if not self.done(record.key, record.variant, record.step):
            number = self._records.add(raw, self._apply_view(record))
            numbers = self._numbers[record.variant, record.step]
            numbers[sys.intern(record.key)] = ~number if record.failed else number

    def _write(self, folder: Path, data: bytes) -> None:
        try:
            if self._own_file is None:
                folder.mkdir(parents=True, exist_ok=True)
                number = len(list(folder.glob("*.jsonl")))
                path = folder / f"{number:06d}-{secrets.token_hex(4)}.jsonl"
                self._own_file = path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            path, file = self._own_file
            left = data
            while left:
                left = left[os.write(file, left) :]
            self._read_to[path] = self._read_to.get(path, 0) + len(data)
        except OSError as error:
            # Nothing may follow a torn line, so a later line starts a new file.
            self.close()
            raise write_error(folder, error) from error

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            position = file.seek(self._read_to.get(path, 0))
            for raw in file:
                try:
                    if raw.strip():
                        self._index(raw.strip(), _decode_record(raw))
                except (ValueError, TypeError) as error:
                    # A killed writer leaves a torn last line, and its item is asked again.
                    if not (raw.endswith(b"\n") and file.read(1)):
                        break
                    number = path.read_bytes().count(b"\n", 0, position) + 1
                    raise InputError(
                        f"{path}, line {number}: not a journal line.",
                        "delete that line; its item is asked again when the run resumes.",
                    ) from error
                position += len(raw)
        self._read_to[path] = position


class _Results(Mapping[str, JournalRecord]):
    """A read-only mapping of the final records that did not fail, by key."""

    def __init__(
        self, numbers: Mapping[str, int], records: CompressedRecords[JournalRecord]
    ) -> None:
        self._numbers = numbers
        self._records = records

    def __getitem__(self, key: str) -> JournalRecord:
        if key not in self:
            raise KeyError(key)
        return self._records[self._numbers[key]]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._numbers.get(key, -1) >= 0

    def __iter__(self) -> Iterator[str]:
        return (key for key, number in self._numbers.items() if number >= 0)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _decode_record(raw: bytes) -> JournalRecord:
    return JournalRecord(**json.loads(raw.decode()))


class Job(NamedTuple):
    """One trial of one item. `variant` names the repeat or the arm."""

    item: Item
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.item.key} ({self.variant})" if self.variant else self.item.key


def repeat_variants(repeats: int) -> list[str]:
    """Name the repeats. The first is unnamed, so that a run can be given more repeats later.

    >>> repeat_variants(3)
    ['', 'repeat=2', 'repeat=3']
    """
    return ["", *(f"repeat={number}" for number in range(2, repeats + 1))]


@dataclass(frozen=True)
class Jobs:
    """The job of each item in each variant, generated lazily, item by item."""

    items: Sequence[Item]
    variants: Sequence[str] = ("",)
    #: Further variants of some items, by key.
    arms: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Job]:
        for item in self.items:
            for variant in (*self.variants, *self.arms.get(item.key, ())):
                yield Job(item, variant)

    def unfinished(self, journal: Journal) -> Iterator[Job]:
        """Yield the jobs that have no result yet, including those that failed."""
        return (job for job in self if not journal.done(job.item.key, job.variant))

    def untried(self, journal: Journal) -> Iterator[Job]:
        """Yield the jobs that have neither a result nor a failure."""
        return (job for job in self if not journal.tried(job.item.key, job.variant))


@dataclass(frozen=True)
class JobSteps:
    """The intermediate results of one job, journalled so that each is paid for only once."""

    journal: Journal
    job: Job

    def stored(self, name: str) -> JournalRecord | None:
        """Return a step's record, or None if it is absent or failed."""
        record = self.journal.get(self.job.item.key, self.job.variant, name)
        return None if record is None or record.failed else record

    def keep(self, name: str, record: JournalRecord) -> JournalRecord:
        """Journal a record as the step `name` of this job, and return it."""
        record = replace(record, key=self.job.item.key, variant=self.job.variant, step=name)
        self.journal.add([record])
        return record

    async def do(self, name: str, work: Callable[[], Awaitable[JournalRecord]]) -> JournalRecord:
        """Return a step's stored record, or run `work` and journal it. A failure is then raised."""
        record = self.stored(name) or self.keep(name, await work())
        if record.failed:
            raise ItemError(record.output["error"])
        return record
