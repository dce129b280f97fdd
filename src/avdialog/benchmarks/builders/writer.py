"""Writer of built datasets: Parquet files with embedded media, a card and an index."""

import hashlib
import re
import signal
import threading
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from types import FrameType
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import AdvanceProgress, progress
from avdialog.base.readers import file_digest
from avdialog.base.writers import atomic_folder, write_json, write_text
from avdialog.benchmarks.builders.card import render_card
from avdialog.benchmarks.builders.rows import Example, RowFormat
from avdialog.data.dataset import (
    INDEX_FILE,
    Dataset,
    DatasetIndex,
    TaskIndex,
)
from avdialog.data.items import Fingerprint, Item

# Small row groups let a run read one item's media without loading the task's.
_GROUP_BYTES = 4 * 1024**2
_GROUP_ROWS = 100


def write_dataset(
    out: Path,
    row_format: RowFormat,
    index: DatasetIndex,
    subsets: Mapping[str, int],
    examples: Callable[[str], Iterable[Example]],
    fingerprints: Mapping[str, str] | None = None,
) -> DatasetIndex:
    """Write the dataset to `out` atomically, and return `index` with its tasks filled in.

    A copy with its answers withheld passes the full copy's `fingerprints`.
    """
    columns = row_format.features.arrow_schema
    stats = _BuildStats()
    with (
        _note_on_interrupt(out),
        atomic_folder(out) as draft,
        _interruptible() as stop_if_interrupted,
        progress("Building", sum(subsets.values())) as advance,
    ):
        (draft / "data").mkdir()
        for subset in subsets:
            # The suffix keeps `load_dataset` from opening what a killed build leaves.
            path = (draft / _subset_file(subset)).with_suffix(".part")
            # Statistics on media would copy it into the footer.
            with pq.ParquetWriter(path, columns, write_statistics=False) as writer:
                counted = map(stop_if_interrupted, stats.track(examples(subset), subset, advance))
                for rows in _row_groups(row_format.rows(counted)):
                    writer.write_table(pa.Table.from_pylist(rows, columns))
        if not stats.keys:
            raise InputError("there are no items to write.", "check the script and its --source.")
        index.tasks, index.requests = stats.tasks(fingerprints or {}), row_format.record()
        card = render_card(index, _digest_files(draft / "data"))
        for part in (draft / "data").iterdir():
            if stats.has(part.stem):
                part.rename(part.with_suffix(".parquet"))
            else:
                part.unlink()
        write_text(draft / "README.md", card)
        write_json(draft / INDEX_FILE, index.model_dump())
    row_format.warn()
    return index


def _digest_files(folder: Path) -> str:
    digests = "".join(map(file_digest, sorted(folder.iterdir())))
    return hashlib.sha256(bytes.fromhex(digests)).hexdigest()[:16]


@contextmanager
def _note_on_interrupt(out: Path) -> Iterator[None]:
    """Add a note to a Ctrl-C, saying that a build does not resume."""
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note(f"{out} was not written: repeat the command to build it from the start.")
        raise


@contextmanager
def _interruptible() -> Iterator[Callable[[Example], Example]]:
    """Hold back a Ctrl-C that comes inside TorchCodec until the next example has been made.

    Its callbacks from FFmpeg would swallow the interrupt, or report it as a damaged file.
    """
    interrupted = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
        if not any(name.startswith("torchcodec.") for name in modules):
            raise KeyboardInterrupt
        interrupted = True

    def stop_if_interrupted(example: Example) -> Example:
        if interrupted:
            raise KeyboardInterrupt
        return example

    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield stop_if_interrupted
        return
    signal.signal(signal.SIGINT, handle)
    try:
        yield stop_if_interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted:
        raise KeyboardInterrupt


def _subset_file(subset: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", subset):
        raise InputError(f'"{subset}" cannot name a subset.', "use letters, digits, _ and -.")
    return f"data/{subset}.parquet"


class _BuildStats:
    """The counts and checksums of a build, which also rejects duplicate keys and file names."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self._contents: dict[str, int] = {}
        self._sizes: Counter[str] = Counter()
        self._checksums: defaultdict[str, Fingerprint] = defaultdict(Fingerprint)
        self._files: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def track(
        self, examples: Iterable[Example], subset: str, advance: AdvanceProgress
    ) -> Iterator[Example]:
        try:
            for example in examples:
                self._add(example.item, subset)
                self._check_names(example)
                yield example
                advance(True)
        except MediaError as error:
            raise InputError(f"{subset}: {error}") from error

    def has(self, subset: str) -> bool:
        return any(subset in files for files in self._files.values())

    def tasks(self, fingerprints: Mapping[str, str]) -> dict[str, TaskIndex]:
        return {
            task: TaskIndex(
                items=size,
                fingerprint=fingerprints.get(task, str(self._checksums[task])),
                checksum=str(self._checksums[task]),
                files=self._files[task],
            )
            for task, size in self._sizes.items()
        }

    def _check_names(self, example: Example) -> None:
        """Reject two different files with one name, since readers identify files by name."""
        for file in (file for files in example.files.values() for file in files):
            if isinstance(file.source, bytes):
                content = hash(file.source)
                if self._contents.setdefault(file.name, content) != content:
                    raise InputError(
                        f'item {example.item.key}: two different files are named "{file.name}".',
                        "give each its own name.",
                    )

    def _add(self, item: Item, subset: str) -> None:
        if item.key in self.keys:
            raise InputError(f'two items have the key "{item.key}".', "give each its own.")
        self.keys.add(item.key)
        self._sizes[item.task] += 1
        self._checksums[item.task].add(item)
        self._files[item.task][subset] = _subset_file(subset)


def _row_groups(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        cells = (cell for value in row.values() for cell in _as_list(value))
        size += sum(len(cell["bytes"]) for cell in cells if isinstance(cell, dict))
        if size >= _GROUP_BYTES or len(group) >= _GROUP_ROWS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def write_copy(dataset: Dataset, index: DatasetIndex, out: Path) -> DatasetIndex:
    """Write an opened dataset in the present format. If `index` says so, withhold its answers.

    Such a copy can be run but not scored. It has no labels or hidden media, and its files are
    renamed, since their names can hold labels.
    """
    row_format = RowFormat(index.benchmark, earlier=dataset)
    numbers: dict[str, int] = {}

    def anonymous_name(name: str) -> str:
        return f"{numbers.setdefault(name, len(numbers)):06d}{PurePosixPath(name).suffix}"

    def whole(item: Item) -> Example:
        return Example(item, dataset.files(item))

    def withheld(item: Item) -> Example:
        # Without its labels, an item names no hidden media.
        inputs, files = dict(item.inputs), dict(dataset.files(replace(item, hidden={})))
        for column in (column for column in row_format.media if not column.hidden):
            for file in files[column.name]:
                file.check()  # while an error can still give its real name
            files[column.name] = tuple(
                replace(f, name=anonymous_name(f.name)) for f in files[column.name]
            )
            names = [file.name for file in files[column.name]]
            inputs[column.name] = names if column.many else next(iter(names), None)
        return Example(replace(item, inputs=inputs, hidden={}), files)

    def examples(task: str) -> Iterator[Example]:
        return map(withheld if index.withheld else whole, dataset.tasks[task])

    sizes = {task: len(items) for task, items in dataset.tasks.items()}
    return write_dataset(out, row_format, index, sizes, examples, dataset.fingerprints)
