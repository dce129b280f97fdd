"""The folders of Full-Duplex-Bench 1 and 1.5: their examples, labels and transcripts."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import print_status
from avdialog.base.readers import read_json
from avdialog.benchmarks.streams.rows import MAX_ENTRIES, Parts, read_seconds
from avdialog.data.dataset import Dataset, DatasetSchema, Source, resolve_item_files
from avdialog.data.items import Fingerprint, Item, by_task
from avdialog.data.row_reader import RowFields, items_file, normalise_fields
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile

EXPECTED_SOURCE = "Full-Duplex-Bench's folder, which holds SUBSET/ID/input.wav"
INPUT, TRANSCRIPT, RECORDING = "input.wav", "output.json", "output.wav"
TURN, PAUSE, INTERRUPT, V15 = "turn_taking.json", "pause.json", "interrupt.json", "metadata.json"
#: In the name of the subset in which the model is the one to backchannel. It has no labels.
ICC = "icc"

# From a folder of versions down to an example.
_DEPTH = 3
_MAX_EVENTS = 1_000
_INSTRUCTION = "Talk with the user. Answer when they have finished, and stop if they interrupt."


class Event(NamedTuple):
    """An entry of a file of labels. An overlap has the user's words before it, and its own."""

    start: float
    end: float
    context: str
    text: str


@dataclass(frozen=True)
class Importer:
    """One benchmark's reading of the examples."""

    source: Source
    schema: DatasetSchema
    #: The tasks that examples can have.
    tasks: frozenset[str]
    #: Returns a row's own fields, or why the example is left out. It may count parts that are.
    read_example: Callable[[Path, Counter[str]], Parts | str]
    to_item: Callable[[Parts], Item]
    instruction: str = _INSTRUCTION

    def is_skipped(self, folder: Path) -> bool:
        """Return whether the folder is an example that is left out."""
        try:
            is_example = (folder / INPUT).is_file()
            return is_example and isinstance(self.read_example(folder, Counter()), str)
        except InputError:
            return False

    def read(self, root: Path, tasks: Collection[str]) -> Dataset:
        """Read `tasks` from the whole folder, or from one version, subset or example of it."""
        skipped: Counter[str] = Counter()
        items: list[Item] = []
        places: dict[str, Path] = {}
        problems: list[InputError] = []
        for folder in find_folders(root, (INPUT, TURN, PAUSE, INTERRUPT)):
            try:
                row = self.read_example(folder, skipped)
                if isinstance(row, str):
                    skipped[row] += 1
                elif row["task"] in tasks:
                    item = self._item(row, root, folder)
                    if (first := places.setdefault(item.key, folder)) != folder:
                        raise InputError(f"{folder} repeats {first}.", "keep one of the two.")
                    items.append(item)
            except InputError as error:
                problems.append(error)
        counts = "; ".join(f"{what} ({count:,})" for what, count in skipped.items())
        limits = f"Left out: {counts}." if counts else "No example of the source was unusable."
        if not items and not problems and set(tasks) >= self.tasks:
            why = f" {limits}" if counts else ""
            raise InputError(f"{root} has no examples to import.{why}", f"give {EXPECTED_SOURCE}.")
        if counts:
            print_status(limits)
        task_items = dict(sorted(by_task(items).items()))
        return Dataset(
            self.source.model_copy(update={"limits": limits}),
            task_items,
            {task: str(Fingerprint(some)) for task, some in task_items.items()},
            partial(resolve_item_files, root, self.schema),
            lambda item: str(places[item.key]),
            problems,
        )

    def _item(self, row: Parts, root: Path, folder: Path) -> Item:
        whole = {
            **row,
            "id": id_of(folder),
            "lang": "en",
            "source": self.source.name,
            "licence": self.source.licence,
            "duration": _audio_seconds(folder / INPUT),
            "instruction": self.instruction,
            "audio": (folder / INPUT).relative_to(root).as_posix(),
        }
        try:
            return self.to_item(whole)
        except InputError as error:
            raise error.at(str(folder)) from None


def is_layout(root: Path) -> bool:
    """Return whether `root` holds a Full-Duplex-Bench example, and no `items.jsonl`."""
    if items_file(root).exists():
        return False
    try:
        return any(_label_files(each) or is_icc(each) for each in find_folders(root, (INPUT,)))
    except InputError:
        return False


def find_folders(root: Path, names: Collection[str], depth: int = _DEPTH) -> Iterator[Path]:
    """Yield the folders at or below `root` that hold one of the files `names`, 2 before 10."""
    try:
        inside = [path for path in root.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{root}: {error.strerror}.", "check its path and permissions.") from error
    if any(path.name in names for path in inside):
        yield root
    elif depth:
        for folder in sorted(filter(Path.is_dir, inside), key=lambda p: (len(p.name), p.name)):
            yield from find_folders(folder, names, depth - 1)


def id_of(folder: Path) -> str:
    """Return an example's id, `SUBSET-FOLDER`, whichever parent folder it was found from."""
    return f"{subset_of(folder)}-{_absolute(folder).name}"


def subset_of(folder: Path) -> str:
    return _absolute(folder).parent.name


def subset_kind(folder: Path) -> str:
    """Return the name of an example's subset, however its letters and dashes are written."""
    return subset_of(folder).lower().replace("-", "_").replace(" ", "_")


def is_icc(folder: Path) -> bool:
    return ICC in subset_kind(folder).split("_")


def label_file(folder: Path) -> Path | None:
    """Return an example's file of labels, if it has one."""
    labels = _label_files(folder)
    if len(set(labels) - {V15}) > 1:
        raise InputError(f"{folder} has both {labels[0]} and {labels[1]}.", "remove one.")
    return folder / labels[0] if labels else None


def read_events(path: Path) -> list[Event]:
    """Read a file of labels."""
    entries = read_json(path)
    entries = [entries] if isinstance(entries, dict) else entries
    if not isinstance(entries, list) or len(entries) > _MAX_EVENTS:
        raise InputError(f"{path}: not a list of up to {_MAX_EVENTS:,} events.", "copy it again.")
    names = (
        ("timestamps", "context_text", "current_turn_text")
        if path.name == V15
        else ("timestamp", "context", "interrupt")
    )
    events = []
    for number, entry in enumerate(entries, 1):
        try:
            fields = RowFields(entry, names)
            # A turn's second time is not used, and is the earlier if the speakers overlapped.
            start, end = _span(fields, names[0], ordered=path.name != TURN)
            events.append(Event(start, end, *(fields.text(name, "") for name in names[1:])))
        except InputError as error:
            raise error.at(f"{path}, entry {number}") from None
    return events


def context_seconds(folder: Path) -> float | None:
    """Return when the request before an interruption ends, if the example has it as a file."""
    path = folder / "context.wav"
    return _audio_seconds(path) if path.exists() else None


def read_chunks(path: Path) -> list[Parts]:
    """Read the timed words of an `output.json` as utterances."""
    written = read_json(path)
    chunks = normalise_fields(written).get("chunks") if isinstance(written, dict) else None
    if not isinstance(chunks, list) or len(chunks) > MAX_ENTRIES:
        raise InputError(
            f'{path}: it has no list of up to {MAX_ENTRIES:,} "chunks".',
            f"transcribe it with word times, or remove it so that {RECORDING} is heard.",
        )
    utterances = []
    for number, chunk in enumerate(chunks, 1):
        try:
            fields = RowFields(chunk, ("text", "timestamp"))
            start, end = _span(fields, "timestamp", open_ended=True)
            utterances.append({"start": start, "end": end, "text": fields.text("text", "")})
        except InputError as error:
            raise error.at(f"{path}, chunk {number}") from None
    return utterances


def _absolute(folder: Path) -> Path:
    # A link keeps its own name, as in a folder of links to chosen examples.
    return folder.resolve() if ".." in folder.parts else folder.absolute()


def _label_files(folder: Path) -> list[str]:
    return [name for name in (TURN, PAUSE, INTERRUPT, V15) if (folder / name).is_file()]


def _span(
    fields: RowFields, name: str, *, open_ended: bool = False, ordered: bool = True
) -> tuple[float, float]:
    pair = fields.get(name)
    wrong = fields.wrong(name, "[start, end] in seconds from 0, the end not before the start")
    if not isinstance(pair, list) or len(pair) != 2:
        raise wrong
    last = pair[0] if pair[1] is None and open_ended else pair[1]
    times = RowFields({"start": pair[0], "end": last}, ("start", "end"), name)
    start, end = read_seconds(times, "start"), read_seconds(times, "end")
    if ordered and end < start:
        raise wrong
    return round(start, 3), round(end, 3)


def _audio_seconds(path: Path) -> float:
    try:
        return load_sound(MediaFile(str(path), path)).duration
    except MediaError as error:
        raise InputError(str(error)) from error
