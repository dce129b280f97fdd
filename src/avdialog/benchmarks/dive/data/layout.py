"""Reading DIVE data in place: `items.jsonl`, or the folders of Full-Duplex-Bench 1 and 1.5."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import print_status
from avdialog.base.readers import read_json
from avdialog.benchmarks.dive.data.rows import MAX_ENTRIES, MAX_SLOTS, Parts, read_seconds, to_item
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.benchmarks.predictions import part_of
from avdialog.data.dataset import Dataset, Source, resolve_item_files
from avdialog.data.items import Fingerprint, Item, by_task
from avdialog.data.row_reader import (
    RowFields,
    has_items,
    items_file,
    normalise_fields,
    read_items,
    with_row_metadata,
)
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.scoring.timing import milliseconds

SOURCE = Source(
    name="dive_fdb",
    description="Full-Duplex-Bench's recordings with slots by avdialog, not DIVE",
    licence="cc-by-nc-4.0",
    card="dive_fdb.md",
    notes=(
        "These are not Full-Duplex-Bench's own scores.",
        "Full-Duplex-Bench has no reference answers, so a judge says only whether a reply fits.",
    ),
)
EXPECTED_SOURCE = "Full-Duplex-Bench's folder, which holds SUBSET/ID/input.wav"
TRANSCRIPT, RECORDING = "output.json", "output.wav"

_INPUT = "input.wav"
_TURN, _PAUSE, _INTERRUPT = "turn_taking.json", "pause.json", "interrupt.json"
_V15 = "metadata.json"
_TASK_OF = {_TURN: "CQI", _PAUSE: "CQI", _INTERRUPT: "ORA", _V15: "ORA"}
#: In these subsets, talking on is no fault.
_UNSCORED = ("backchannel", "talking_to_other", "background_speech")
# From a folder of versions down to an example.
_DEPTH = 3
_WINDOW = 3.0
_INSTRUCTION = "Talk with the user. Answer when they have finished, and stop if they interrupt."
_ANY_REPLY = "No set answer. Any natural turn in a conversation is right."
_FITTING_REPLY = "No set answer. Any reply that addresses what the user said is right."
_NO_FIRST_SLOT = (
    "An interruption with no context.wav has no slot for the first answer, which counts among "
    "the false alarms if it is heard."
)

UNOFFICIAL = Source(
    name="dive_layout",
    description="rows for DIVE's tasks, not the official set",
    card="dive_bench.md",
)


def is_layout(folder: Path) -> bool:
    """Return whether the folder has DIVE rows in `items.jsonl`, or Full-Duplex-Bench examples."""
    return has_items(folder, TASKS, telltales=("slots",)) or _is_fdb(folder)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read the instances of `tasks` from the folder."""
    if _is_fdb(folder):
        chosen = read_examples(folder, tasks)
    else:
        chosen = with_row_metadata(read_items(folder, SCHEMA, to_item, UNOFFICIAL, TASKS, tasks))
    if set(tasks) >= set(TASKS):
        return chosen
    return part_of(partial(read_layout, folder, TASKS), chosen)


def _is_fdb(root: Path) -> bool:
    """Return whether `root` holds a labelled Full-Duplex-Bench example, and no `items.jsonl`."""
    if items_file(root).exists():
        return False
    try:
        return any(_label_files(folder) for folder in find_folders(root, (_INPUT,)))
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
    return f"{_subset(folder)}-{_absolute(folder).name}"


def is_skipped(folder: Path) -> bool:
    """Return whether the folder is an example that the importer leaves out."""
    try:
        return (folder / _INPUT).is_file() and isinstance(_read_example(folder, Counter()), str)
    except InputError:
        return False


def read_examples(root: Path, tasks: Collection[str] = TASKS) -> Dataset:
    """Read `tasks` from Full-Duplex-Bench's folder, or one version, subset or example of it."""
    skipped: Counter[str] = Counter()
    items: list[Item] = []
    places: dict[str, Path] = {}
    problems: list[InputError] = []
    for folder in find_folders(root, (_INPUT, _TURN, _PAUSE, _INTERRUPT)):
        try:
            row = _read_example(folder, skipped)
            if isinstance(row, str):
                skipped[row] += 1
            elif row["task"] in tasks:
                item = _example_item(row, root, folder)
                if (first := places.setdefault(item.key, folder)) != folder:
                    raise InputError(f"{folder} repeats {first}.", "keep one of the two.")
                items.append(item)
        except InputError as error:
            problems.append(error)
    counts = "; ".join(f"{what} ({count:,})" for what, count in skipped.items())
    limits = f"Left out: {counts}." if counts else "No example of the source was unusable."
    if not items and not problems and set(tasks) >= set(_TASK_OF.values()):
        why = f" {limits}" if counts else ""
        raise InputError(f"{root} has no examples to import.{why}", f"give {EXPECTED_SOURCE}.")
    if counts:
        print_status(limits)
    task_items = dict(sorted(by_task(items).items()))
    unasked = any(item.hidden["slots"][0]["cue"] is not None for item in items)
    notes = (*SOURCE.notes, _NO_FIRST_SLOT) if unasked else SOURCE.notes
    return Dataset(
        SOURCE.model_copy(update={"limits": limits, "notes": notes}),
        task_items,
        {task: str(Fingerprint(some)) for task, some in task_items.items()},
        partial(resolve_item_files, root, SCHEMA),
        lambda item: str(places[item.key]),
        problems,
    )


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


def _subset(folder: Path) -> str:
    return _absolute(folder).parent.name


def _label_files(folder: Path) -> list[str]:
    return [name for name in _TASK_OF if (folder / name).is_file()]


def _read_example(folder: Path, skipped: Counter[str]) -> Parts | str:
    """Return an example's task and slots or, if it is to be left out, the reason."""
    subset, labels = _subset(folder), _label_files(folder)
    kind = subset.lower().replace("-", "_")
    if any(name in kind for name in _UNSCORED):
        return f"examples of {subset}, where talking on is no fault"
    if not labels:
        return "examples with no file of labels"
    # All subsets of version 1.5 have the same files, so only the name tells them apart.
    if labels == [_V15] and "interruption" not in kind:
        return f"examples of {subset}, which has {_V15} and is not named user_interruption"
    if len(set(labels) - {_V15}) > 1:
        raise InputError(f"{folder} has both {labels[0]} and {labels[1]}.", "remove one.")
    path = folder / labels[0]
    events = read_json(path)
    events = [events] if isinstance(events, dict) else events
    if not isinstance(events, list) or len(events) > MAX_SLOTS:
        raise InputError(f"{path}: not a list of up to {MAX_SLOTS:,} events.", "copy it again.")
    slots: dict[int, Parts] = {}
    for number, event in enumerate(events, 1):
        try:
            event_slots = list(_event_slots(path, event, first=number == 1))
        except InputError as error:
            raise error.at(f"{path}, entry {number}") from None
        for slot in event_slots:
            start = milliseconds(slot["start"])
            if milliseconds(slot["end"]) <= start:
                skipped["windows of no length"] += 1
            elif slots.setdefault(start, slot) is not slot:
                skipped["windows that start with another"] += 1
    if not slots:
        return "examples with no window"
    return {"task": _TASK_OF[path.name], "slots": [slots[start] for start in sorted(slots)]}


def _event_slots(path: Path, event: Any, *, first: bool) -> Iterator[Parts]:
    times, context, interruption = (
        ("timestamps", "context_text", "current_turn_text")
        if path.name == _V15
        else ("timestamp", "context", "interrupt")
    )
    fields = RowFields(event, (times, context, interruption))
    # A turn's second time is not used, and lies before the first if the speakers overlapped.
    start, end = _span(fields, times, ordered=path.name != _TURN)
    if path.name == _PAUSE:
        yield {"start": start, "end": end, "expect": "silent"}
    elif path.name == _TURN:
        yield _speak_slot(start, start + _WINDOW, "")
    else:
        if first and (question := path.with_name("context.wav")).exists():
            yield _speak_slot(_audio_seconds(question), start, fields.text(context, ""))
        yield _speak_slot(end, end + _WINDOW, fields.text(interruption, "")) | {"cue": start}


def _speak_slot(start: float, end: float, context: str) -> Parts:
    reference = _FITTING_REPLY if context else _ANY_REPLY
    times = {"start": round(start, 3), "end": round(end, 3)}
    return {**times, "expect": "speak", "reference": reference, "context": context}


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


def _example_item(row: Parts, root: Path, folder: Path) -> Item:
    whole = {
        **row,
        "id": id_of(folder),
        "lang": "en",
        "source": SOURCE.name,
        "licence": SOURCE.licence,
        "duration": _audio_seconds(folder / _INPUT),
        "instruction": _INSTRUCTION,
        "audio": (folder / _INPUT).relative_to(root).as_posix(),
    }
    try:
        return to_item(whole)
    except InputError as error:
        raise error.at(str(folder)) from None
