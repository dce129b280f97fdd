"""A sweep's folder: its lock, the checkpoints that it has met, and what its runs have cost."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field

from avdialog.base.errors import InputError
from avdialog.base.readers import read_json
from avdialog.base.validation import check_format, validate
from avdialog.base.writers import write_json
from avdialog.models.cost import CostLimit
from avdialog.runs.folder import MANIFEST, Run, is_run, lock_folder
from avdialog.sweeps.grid import KnownCheckpoints, SweepRun

RECORD, FORMAT, PAGE = "sweep.json", 1, "index.html"


class _Record(BaseModel):
    format: int = FORMAT
    checkpoints: dict[str, dict[str, int | None]] = Field(default_factory=dict)


def known_checkpoints(out: Path) -> KnownCheckpoints:
    """Return the checkpoints of the sweep in `out`. Raise if that holds something else."""
    path = out / RECORD
    if path.is_file():
        check_format(record := read_json(path), FORMAT, str(path))
        return validate(_Record, record, str(path)).checkpoints
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise InputError(f"{out} exists and is not a sweep.", "give --out a new or empty folder.")
    return {}


@contextmanager
def open_sweep(out: Path, runs: Sequence[SweepRun]) -> Iterator[None]:
    """Hold the sweep's lock, and add the checkpoints of `runs` to its record."""
    with lock_folder(out):
        known = {pattern: dict(steps) for pattern, steps in known_checkpoints(out).items()}
        for model in (run.model for run in runs):
            if model.pattern and model.checkpoint:
                known.setdefault(model.pattern, {})[model.checkpoint] = model.step
        write_json(out / RECORD, _Record(checkpoints=known).model_dump())
        yield


def stored_runs(out: Path) -> list[Path]:
    """Return the folder of each run in a sweep, whether or not its plan still names it."""
    return sorted(path.parent for path in out.glob(f"*/*/{MANIFEST}"))


class Spending:
    """What each run of a sweep has cost, as its cost limit counts it."""

    def __init__(self, out: Path, parties: Mapping[Path, CostLimit]) -> None:
        self._parties = parties
        self._spent: dict[Path, float] = {}
        for folder in stored_runs(out):
            self.update(folder)

    def update(self, folder: Path) -> None:
        """Read a run's journals again."""
        if is_run(folder):
            limit = self._parties.get(folder) or CostLimit(None, {})
            self._spent[folder] = limit.spent(Run.open(folder).usage_totals())

    def total(self, but: Path | None = None) -> float:
        return sum(cost for folder, cost in self._spent.items() if folder != but)
