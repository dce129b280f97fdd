"""Checking that two runs, or a submission and a board, had the same media bytes."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from avdialog.base.errors import MediaError
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Item, by_task
from avdialog.reports.result import EvalResult
from avdialog.runs.cache import WHOLE_SUFFIX, MediaHashes, first_difference, media_hashes
from avdialog.runs.folder import Run
from avdialog.runs.manifest import Manifest


def is_open_suite(benchmark: Benchmark | type[Benchmark], source: Source) -> bool:
    """Return whether data is the open suite, whose bytes depend on the FFmpeg that built it."""
    return benchmark.has_suite(source.name)


def replaced_media(first: EvalResult, second: EvalResult) -> dict[str, list[str]]:
    """Return by task the files that differ between two runs, unless both are of the open suite."""
    generated = all(is_open_suite(r.benchmark, r.run.manifest.data.source) for r in (first, second))
    return {} if generated else _differing_media(first, second)


def replaced_file(pairs: Iterable[tuple[EvalResult, EvalResult]]) -> str | None:
    """Name the first file whose bytes differ in a pair of runs, which no signature would show."""
    return next((names[0] for pair in pairs for names in replaced_media(*pair).values()), None)


def media_notes(first: EvalResult, second: EvalResult) -> Iterator[str]:
    if names := [name for some in _differing_media(first, second).values() for name in some]:
        count = f"{len(names)} of the items, first in {names[0]}"
        if replaced_media(first, second):
            yield (
                f"The runs were given other media under the same names, for {count}. That alone "
                "can move a score."
            )
        else:
            yield f"The runs are on two builds of the suite, whose bytes differ for {count}."


def record_media(benchmark: Benchmark, run: Run) -> None:
    """Store a media digest in the manifest for each whole task whose replies all record one."""
    if not run.replies.has_media or is_open_suite(benchmark, run.manifest.data.source):
        return
    for task, items in by_task(run.items).items():
        given = {
            item.key: run.replies.media(item.key) for item in _items_with_media(benchmark, items)
        }
        record = run.manifest.data.tasks[task]
        if all(given.values()) and record.selected == record.available:
            record.media = _digests(benchmark, {key: some[0] for key, some in given.items()})


class MediaDigests:
    """The media digests of a board's data. Each file is hashed when it is first needed."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._lock = dataset, threading.Lock()
        self._digests: dict[str, dict[str, str]] = {}

    def differing(self, benchmark: Benchmark, manifest: Manifest) -> str | None:
        """Return the first task in which a submission's model was given other media, if any."""
        for task, record in manifest.data.tasks.items():
            ours = self._task_digests(benchmark, task) if record.media else {}
            if any(record.media.get(name, own) != own for name, own in ours.items()):
                return task
        return None

    def state(self, kind: type[Benchmark]) -> list[dict[str, str]]:
        """Return a value that changes whenever the result of `differing` may."""
        benchmark = kind(kind.Settings())
        return [self._task_digests(benchmark, task) for task in self._dataset.tasks]

    def _task_digests(self, benchmark: Benchmark, task: str) -> dict[str, str]:
        dataset = self._dataset
        # Scoring needs no media, so none is downloaded for this.
        if (
            task not in dataset.tasks
            or dataset.is_remote
            or is_open_suite(benchmark, dataset.source)
        ):
            return {}
        with self._lock:
            if task not in self._digests:
                self._digests[task] = {}
                with suppress(MediaError):
                    items = _items_with_media(benchmark, dataset.tasks[task])
                    hashes = {item.key: media_hashes(dataset.files(item)) for item in items}
                    self._digests[task] = _digests(benchmark, hashes)
            return self._digests[task]


def _differing_media(first: EvalResult, second: EvalResult) -> dict[str, list[str]]:
    """Return by task one file name for each shared item whose media differs between the runs."""
    benchmark, first_run, second_run = first.benchmark, first.run, second.run
    if not (first_run.replies.has_media and second_run.replies.has_media):
        return {}
    columns = {column.name: column for column in benchmark.schema.media}
    fingerprints = second_run.manifest.data.fingerprints
    differing: dict[str, list[str]] = {}
    for item in first_run.items:
        if fingerprints.get(item.task) != first_run.manifest.data.tasks[item.task].fingerprint:
            continue
        pairs = zip(
            first_run.replies.media(item.key), second_run.replies.media(item.key), strict=False
        )
        if place := next(filter(None, (first_difference(*pair) for pair in pairs)), None):
            column = columns.get(place[0].removesuffix(WHOLE_SUFFIX))
            names = column.names(item)[place[1] :] if column else []
            differing.setdefault(item.task, []).append(names[0] if names else item.key)
    return differing


def _items_with_media(benchmark: Benchmark, items: Sequence[Item]) -> Iterable[Item]:
    shown = [column for column in benchmark.schema.media if not column.hidden]
    return (i for i in items if benchmark.is_asked(i) and any(c.names(i) for c in shown))


def _digests(benchmark: Benchmark, hashes: Mapping[str, MediaHashes]) -> dict[str, str]:
    """Return a digest for each input column whose files all have a hash.

    Hidden columns are left out, since a withheld copy lacks their files.
    """
    digests = {}
    for column in (column.name for column in benchmark.schema.media if not column.hidden):
        forms = {
            name: [[key, hashes[key][name]] for key in sorted(hashes) if name in hashes[key]]
            for name in (column, column + WHOLE_SUFFIX)
        }
        # A run that went on from another form of the data has neither in full.
        used = {name: files for name, files in forms.items() if files}
        if len(used) == 1:
            name, files = used.popitem()
            if all(all(some) for _, some in files):
                digests[name] = digest(files)
    return digests
