"""Checking that a stored run's media still has the bytes that the model was given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

from avdialog.base.concurrency import parallel_map
from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.benchmarks.base import Benchmark
from avdialog.catalog.loader import files_of_run
from avdialog.data.dataset import Dataset, GeneratedFile, ItemFiles
from avdialog.data.items import Item
from avdialog.media.hashes import files_state
from avdialog.reports.media_digests import is_open_suite
from avdialog.runs.cache import (
    MediaHashes,
    first_difference,
    media_hashes,
    uncut_files,
)
from avdialog.runs.folder import Run

Opener = Callable[[Item], ItemFiles]
#: How many items a thread checks at a time.
_BATCH_SIZE = 32


def refuse_other_media(benchmark: Benchmark, run: Run, dataset: Dataset) -> None:
    """Raise if a resumed run's media has changed. Unchanged `stores` are checked once."""
    states = {task: files_state(dataset.stores.get(task, ())) for task in dataset.tasks}
    records = run.manifest.data.tasks
    unchecked = [
        task for task, current in states.items() if not current or current != records[task].checked
    ]
    items = (item for task in unchecked for item in dataset.tasks[task])
    _check_unchanged(benchmark, run, items, dataset.files, "or give --out a new folder")
    for task, state in states.items():
        records[task].checked = state


def files_to_judge(benchmark: Benchmark, run: Run, data: Location | None = None) -> Opener:
    """Return an opener that checks all the media on first use, before any verdict is paid for."""
    files = files_of_run(benchmark, run.manifest, data)

    @cache
    def checked() -> Opener:
        other_fix = "or say with --data where the earlier media is"
        _check_unchanged(benchmark, run, run.items, files, other_fix)
        return files

    return lambda item: checked()(item)


def files_as_answered(benchmark: Benchmark, run: Run, data: Location | None = None) -> Opener:
    """Return an opener that raises `MediaError` for an item whose media has changed."""
    # A run of our own has fetched its media already.
    files = files_of_run(benchmark, run.manifest, data, download=not run.manifest.model.imported)
    if is_open_suite(benchmark, run.manifest.data.source):
        return files

    def checked(item: Item) -> ItemFiles:
        item_files = files(item)
        if name := _changed_file(item_files, run.replies.media(item.key)):
            raise MediaError(f"{name}: has been replaced since the run, so it is not shown.")
        return item_files

    return checked


def _check_unchanged(
    benchmark: Benchmark, run: Run, items: Iterable[Item], files: Opener, other_fix: str
) -> None:
    if not run.replies.has_media or not (name := next(_changed_files(run, items, files), None)):
        return
    source = run.manifest.data.source
    if not is_open_suite(benchmark, source):
        raise InputError(
            f"{run.folder} was made with other media: {name} has been replaced since.",
            f"put the earlier files back, {other_fix}.",
        )
    print_status(
        f"warning: {source.name} was built again. Its items are the same, but {name} differs."
    )


def _changed_files(run: Run, items: Iterable[Item], files: Opener) -> Iterator[str]:
    def answered() -> Iterator[tuple[ItemFiles, list[MediaHashes]]]:
        for item in items:
            try:
                if (given := run.replies.media(item.key)) and _is_rendered(found := files(item)):
                    yield found, given
            except MediaError:
                continue  # the error is reported where the file is used

    remaining = answered()
    batches = iter(lambda: list(islice(remaining, _BATCH_SIZE)), [])
    for names in parallel_map(lambda batch: [_changed_file(*pair) for pair in batch], batches):
        yield from filter(None, names)


def _is_rendered(files: ItemFiles) -> bool:
    """Return False for a default suite's files that would be rendered only to be compared."""
    every = (file for some in files.values() for file in some)
    return all(file.kept_in.is_file() for file in every if isinstance(file, GeneratedFile))


def _changed_file(files: ItemFiles, given: Sequence[MediaHashes]) -> str | None:
    """Return the name of a file that differs from what a reply was given, if any does."""
    current = media_hashes(files) if given else {}
    for recorded in given:
        if place := first_difference(current, recorded):
            column, position = place
            return uncut_files(files)[column][position].name
    return None
