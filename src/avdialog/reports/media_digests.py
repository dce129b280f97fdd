"""Whether two runs, or a submission and a board, have the same bytes under their media's names."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from avdialog.base.errors import MediaError
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Item, by_task
from avdialog.reports.result import Report
from avdialog.runs.cache import WHOLE_SUFFIX, MediaHashes, first_difference, media_hashes
from avdialog.runs.folder import Run
from avdialog.runs.manifest import Manifest


def is_open_suite(benchmark: Benchmark | type[Benchmark], source: Source) -> bool:
    """Whether it is the open suite. Another machine's FFmpeg builds its items in other bytes."""
    return bool(benchmark.open_suite) and source.name == benchmark.open_suite


def differing_media(first: Report, second: Report) -> dict[str, list[str]]:
    """By task, a file of each shared item for which the two runs were given other bytes."""
    benchmark, ones, others = first.made_from.benchmark, first.made_from.run, second.made_from.run
    if not (ones.replies.has_media and others.replies.has_media):
        return {}
    columns = {column.name: column for column in benchmark.schema.media}
    prints = others.manifest.data.fingerprints
    found: dict[str, list[str]] = {}
    for item in ones.items:
        if prints.get(item.task) != ones.manifest.data.tasks[item.task].fingerprint:
            continue
        pairs = zip(ones.replies.media(item.key), others.replies.media(item.key), strict=False)
        if place := next(filter(None, (first_difference(*pair) for pair in pairs)), None):
            column = columns.get(place[0].removesuffix(WHOLE_SUFFIX))
            names = column.names(item)[place[1] :] if column else []
            found.setdefault(item.task, []).append(names[0] if names else item.key)
    return found


def replaced_media(first: Report, second: Report) -> dict[str, list[str]]:
    """`differing_media`, unless both runs are of the open suite."""
    made = first.made_from, second.made_from
    generated = all(is_open_suite(each.benchmark, each.run.manifest.data.source) for each in made)
    return {} if generated else differing_media(first, second)


def media_notes(first: Report, second: Report) -> Iterator[str]:
    if names := [name for some in differing_media(first, second).values() for name in some]:
        count = f"{len(names)} of the items, first in {names[0]}"
        if replaced_media(first, second):
            yield (
                f"The runs were given other media under the same names, for {count}. That alone "
                "can move a score."
            )
        else:
            yield f"The runs are on two builds of the suite, whose bytes differ for {count}."


def record_media(benchmark: Benchmark, run: Run) -> None:
    """Give each task of the manifest its `media`, if all its replies are tied to their bytes."""
    if not run.replies.has_media or is_open_suite(benchmark, run.manifest.data.source):
        return
    for task, items in by_task(run.items).items():
        given = {item.key: run.replies.media(item.key) for item in _asked(benchmark, items)}
        record = run.manifest.data.tasks[task]
        if all(given.values()) and record.selected == record.available:
            record.media = _digests(benchmark, {key: some[0] for key, some in given.items()})


class MediaDigests:
    """The same for a board's data. Each file is hashed when it is first needed."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._lock = dataset, threading.Lock()
        self._digests: dict[str, dict[str, str]] = {}

    def differing(self, benchmark: Benchmark, manifest: Manifest) -> str | None:
        """A task for which a submission's model was given other bytes than these."""
        for task, record in manifest.data.tasks.items():
            ours = self._of(benchmark, task) if record.media else {}
            if any(record.media.get(name, own) != own for name, own in ours.items()):
                return task
        return None

    def state(self, kind: type[Benchmark]) -> list[dict[str, str]]:
        """It changes whenever `differing` may."""
        benchmark = kind(kind.Settings())
        return [self._of(benchmark, task) for task in self._dataset.tasks]

    def _of(self, benchmark: Benchmark, task: str) -> dict[str, str]:
        dataset = self._dataset
        if task not in dataset.tasks or is_open_suite(benchmark, dataset.source):
            return {}
        with self._lock:
            if task not in self._digests:
                self._digests[task] = {}
                with suppress(MediaError):
                    items = _asked(benchmark, dataset.tasks[task])
                    hashes = {item.key: media_hashes(dataset.files(item)) for item in items}
                    self._digests[task] = _digests(benchmark, hashes)
            return self._digests[task]


def _asked(benchmark: Benchmark, items: Sequence[Item]) -> Iterable[Item]:
    shown = [column for column in benchmark.schema.media if not column.hidden]
    return (i for i in items if benchmark.is_asked(i) and any(c.names(i) for c in shown))


def _digests(benchmark: Benchmark, hashes: Mapping[str, MediaHashes]) -> dict[str, str]:
    """By input, where all its files are known. A withheld copy lacks those of the answers."""
    found = {}
    for column in (column.name for column in benchmark.schema.media if not column.hidden):
        forms = {
            name: [[key, hashes[key][name]] for key in sorted(hashes) if name in hashes[key]]
            for name in (column, column + WHOLE_SUFFIX)
        }
        # A run that went on from another form of the data has neither in full.
        used = {name: files for name, files in forms.items() if files}
        for name, files in used.items() if len(used) == 1 else ():
            if all(all(some) for _, some in files):
                found[name] = digest(files)
    return found
