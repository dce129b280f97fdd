"""A sweep's folder: its lock, the checkpoints that it has met, and what its runs have cost."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field

from avdialog.base.errors import InputError
from avdialog.base.validation import read_stored
from avdialog.base.writers import write_json
from avdialog.models.cost import CostLimit
from avdialog.runs.folder import MANIFEST, Run, is_run, lock_folder
from avdialog.sweeps.checkpoints import Checkpoint
from avdialog.sweeps.grid import SweepRun

RECORD, FORMAT, PAGE = "sweep.json", 1, "index.html"
#: By a run's folder, all who take part in it.
Parties = Mapping[Path, CostLimit]


class SweepRecord(BaseModel):
    """What a sweep remembers from one launch to the next, beside its runs."""

    format: int = FORMAT
    checkpoints: list[Checkpoint] = Field(default_factory=list)
    #: The folders of the runs whose checkpoints were last seen with other weights.
    replaced: list[str] = Field(default_factory=list)

    def save(self, out: Path) -> None:
        write_json(out / RECORD, self.model_dump())


def read_record(out: Path) -> SweepRecord:
    """Return the record of the sweep in `out`. Raise if that holds something else."""
    path = out / RECORD
    if path.is_file():
        return read_stored(SweepRecord, path, FORMAT)
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise InputError(f"{out} exists and is not a sweep.", "give --out a new or empty folder.")
    return SweepRecord()


@contextmanager
def open_sweep(out: Path, runs: Sequence[SweepRun]) -> Iterator[SweepRecord]:
    """Hold the sweep's lock, and add the checkpoints of `runs` to its record."""
    with lock_folder(out):
        record = read_record(out)
        found = filter(None, (run.model.checkpoint for run in runs))
        record.checkpoints = list(dict.fromkeys([*record.checkpoints, *found]))
        record.save(out)
        yield record


def stored_runs(out: Path) -> list[Path]:
    """Return the folder of each run in a sweep, whether or not its plan still names it."""
    return sorted(path.parent for path in out.glob(f"*/*/{MANIFEST}"))


class Spending:
    """What each run of a sweep has cost, as its cost limit counts it."""

    def __init__(self, out: Path, parties: Parties) -> None:
        # A run that the plan no longer names still has its model's prices.
        self._parties = {folder.parent: each for folder, each in parties.items()} | dict(parties)
        self._spent: dict[Path, float] = {}
        for folder in stored_runs(out):
            self.update(folder)

    def update(self, folder: Path) -> None:
        """Read a run's journals again."""
        if not is_run(folder):
            return
        limit = self._parties.get(folder) or self._parties.get(folder.parent) or CostLimit(None, {})
        try:
            self._spent[folder] = limit.spent(Run.open(folder).usage_totals())
        except InputError as error:
            raise error.at("the cost limit cannot be kept without every run's cost") from None

    def total(self, but: Path | None = None) -> float:
        return sum(cost for folder, cost in self._spent.items() if folder != but)
