"""A stored run, and a dataset as that run read it, so that its letters keep their meaning."""

from dataclasses import replace
from pathlib import Path

from avdialog.api import Location
from avdialog.benchmarks.multi.choices import LETTERED
from avdialog.data.dataset import Dataset
from avdialog.runs.folder import Run, is_run, read_manifest


def stored_run(folder: Path) -> Run:
    """The run, with the conditions that it would be signed with today."""
    run = Run.open(folder)
    if run.manifest.benchmark == "multi":
        from avdialog.benchmarks.multi.staging import with_recordings

        run.manifest.conditions = with_recordings(run.manifest.conditions, run.items)
    return run


def as_in_run(dataset: Dataset, out: Location | None) -> Dataset:
    """`dataset` for resuming the run in `out`, if there is one."""
    if not out or not (dataset.first_reading or dataset.row_options):
        return dataset
    if not is_run(folder := Path(out).expanduser()):
        return dataset
    manifest = read_manifest(folder)
    stored = dataset.as_stored(manifest.data.fingerprints)
    keys = stored.row_options if manifest.model.imported else ()
    # The journal is read again on resuming, so here only if it decides something.
    if stored is dataset and not keys:
        return dataset
    run = Run.open(folder)
    if not run.replies.has_results():
        return dataset
    saved = [line for line in map(run.replies.get, keys) if line]
    # 0.1.0 read saved letters in the shuffled order, and so recorded no other.
    if saved and not any(LETTERED in line.output for line in saved):
        return replace(stored, row_options={})
    return stored
