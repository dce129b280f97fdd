"""Whether two runs, or a submission and a board, have the same bytes under their media's names."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256

from avdialog.base.errors import MediaError
from avdialog.base.writing import digest
from avdialog.benchmarks.interface import Benchmark
from avdialog.data.dataset import Dataset, Source
from avdialog.data.items import Item, by_task
from avdialog.results.report import Report
from avdialog.runs.folder import Run
from avdialog.runs.hashes import Hashes, first_difference, hashes_of
from avdialog.runs.manifest import Manifest


def is_generated(benchmark: Benchmark | type[Benchmark], source: Source) -> bool:
    """Whether it is the open suite. Another machine's FFmpeg builds its items in other bytes."""
    return bool(benchmark.open_suite) and source.name == benchmark.open_suite


def other_media(first: Report, second: Report) -> dict[str, list[str]]:
    """By task, a file of each shared item for which the two runs were given other bytes."""
    benchmark, ones, others = first.made_from.benchmark, first.made_from.run, second.made_from.run
    if not (ones.replies.has_media and others.replies.has_media):
        return {}
    columns = {column.name: column for column in benchmark.schema.media}
    prints = {task: record.fingerprint for task, record in others.manifest.data.tasks.items()}
    found: dict[str, list[str]] = {}
    for item in ones.items:
        if prints.get(item.task) != ones.manifest.data.tasks[item.task].fingerprint:
            continue
        pairs = zip(ones.replies.media(item.key), others.replies.media(item.key), strict=False)
        if place := next(filter(None, (first_difference(*pair) for pair in pairs)), None):
            names = columns[place[0]].names(item)[place[1] :]
            found.setdefault(item.task, []).append(names[0] if names else item.key)
    return found


def replaced_media(first: Report, second: Report) -> dict[str, list[str]]:
    """`other_media`, unless both runs are of the open suite."""
    made = first.made_from, second.made_from
    generated = all(is_generated(each.benchmark, each.run.manifest.data.source) for each in made)
    return {} if generated else other_media(first, second)


def media_notes(first: Report, second: Report) -> Iterator[str]:
    if names := [name for some in other_media(first, second).values() for name in some]:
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
    if not run.replies.has_media or is_generated(benchmark, run.manifest.data.source):
        return
    for task, items in by_task(run.items).items():
        given = {item.key: run.replies.media(item.key) for item in _asked(benchmark, items)}
        record = run.manifest.data.tasks[task]
        if all(given.values()) and record.selected == record.available:
            record.media = _digest(benchmark, {key: some[0] for key, some in given.items()})


class MediaDigests:
    """The same for a board's data. Each file is hashed when it is first needed."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._lock = dataset, threading.Lock()
        self._digests: dict[str, str | None] = {}

    def differing(self, benchmark: Benchmark, manifest: Manifest) -> str | None:
        """A task for which a submission's model was given other bytes than these."""
        for task, record in manifest.data.tasks.items():
            if record.media and self._of(benchmark, task) not in (None, record.media):
                return task
        return None

    def state(self, kind: type[Benchmark]) -> list[str | None]:
        """It changes whenever `differing` may."""
        benchmark = kind(kind.Settings())
        return [self._of(benchmark, task) for task in self._dataset.tasks]

    def _of(self, benchmark: Benchmark, task: str) -> str | None:
        """None if the board lacks some of the files."""
        dataset = self._dataset
        if task not in dataset.tasks or is_generated(benchmark, dataset.source):
            return None
        with self._lock:
            if task not in self._digests:
                self._digests[task] = None
                with suppress(MediaError):
                    items = _asked(benchmark, dataset.tasks[task])
                    hashes = {item.key: hashes_of(dataset.files(item)) for item in items}
                    self._digests[task] = _digest(benchmark, hashes)
            return self._digests[task]


def _asked(benchmark: Benchmark, items: Sequence[Item]) -> Iterable[Item]:
    shown = [column for column in benchmark.schema.media if not column.hidden]
    return (i for i in items if benchmark.is_asked(i) and any(c.names(i) for c in shown))


def _digest(benchmark: Benchmark, hashes: Mapping[str, Hashes]) -> str | None:
    """Without the media that is part of the answers, which a withheld copy lacks."""
    shown = [column.name for column in benchmark.schema.media if not column.hidden]
    total = sha256()
    for key in sorted(hashes):
        files = [each for name in shown for each in hashes[key].get(name, ())]
        if not all(files):
            return None
        total.update(digest([key, files]).encode())
    return total.hexdigest()[:16] if hashes else None
