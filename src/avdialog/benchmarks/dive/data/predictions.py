"""Reading saved DIVE predictions, as timed text or as recordings, into journal records."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.dive.data import layout
from avdialog.benchmarks.dive.data.rows import read_utterances
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.benchmarks.predictions import (
    AddRow,
    Finder,
    Given,
    Predictions,
    Recordings,
    RowShape,
    predictions_file,
    read_given,
    read_rows,
)
from avdialog.data.dataset import Dataset, resolve_input_file
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields
from avdialog.media.files import MediaFile
from avdialog.runs.journal import Job, JournalRecord

#: In seconds. Speech may run on long past an instance's end.
_LATEST = 10**9

_SHAPE = RowShape(
    TASKS,
    ("id", "key", "task", "utterances", "audio", "untranscribed"),
    'write {"id", "utterances": [{"start", "end", "text"}]}.',
    by_line=True,
)
_FDB = (layout.TRANSCRIPT, layout.RECORDING)
_STEP = "reply"


def read_predictions(
    path: Path, dataset: Dataset, recogniser: str, *, listen: bool = False
) -> Predictions:
    """Read a file of rows, a folder of `<id>.wav`, or Full-Duplex-Bench's folders.

    With `listen`, Full-Duplex-Bench's recordings are transcribed even where they have transcripts.
    """
    if path.is_file() and path.name in _FDB and (path.parent / "input.wav").is_file():
        return _read_files([(layout.id_of(path.parent), path)], dataset, recogniser)
    if path.is_file() and _is_wav(path):
        return _read_files([(path.stem, path)], dataset, recogniser)
    if (file := predictions_file(path)).exists():
        return _read_rows(Recordings(file.parent), partial(read_rows, file, dataset, _SHAPE))
    files = list(_fdb_outputs(path, dataset, listen)) or list(_recordings(path))
    if not files:
        raise InputError(
            f"{path} has no predictions.jsonl, no <id>.wav and no {' or '.join(_FDB)}.",
            "give the file of predictions, or the folder that holds the recordings.",
        )
    for _, file in files:
        for each in {file, file if _is_wav(file) else file.with_name(layout.RECORDING)}:
            resolve_input_file(path, each.relative_to(path).as_posix(), "the predictions")
    return _read_files(files, dataset, recogniser)


def read_metric_predictions(replies: Iterable[tuple[Item, Given]]) -> Predictions:
    """Read a metric's predictions."""
    return _read_rows(Recordings(None), partial(read_given, replies, _SHAPE))


def with_utterances(
    replies: Predictions, items: Mapping[str, Item], recogniser: str
) -> Predictions:
    """Find and transcribe the speech in the replies that are a recording alone."""
    sounds = [
        (items[record.key], replies.audio[record.output["audio"]])
        for record in replies.records
        if "utterances" not in record.output
    ]
    if not sounds:
        return replies
    from avdialog.benchmarks.dive.data.transcribe import transcribe_recordings

    heard, models = transcribe_recordings(sounds, recogniser)
    records = [replace(r, output={**heard.get(r.key, {}), **r.output}) for r in replies.records]
    return Predictions(records, replies.audio, {**replies.conditions, **models})


def _read_rows(recordings: Recordings, read: Callable[[AddRow], None]) -> Predictions:
    records = []

    def add(item: Item, row: Mapping[str, Any]) -> None:
        fields = RowFields(row, _SHAPE.fields)
        output: dict[str, Any] = {}
        audio = recordings.named(item, _STEP, row.get("audio"))
        if "utterances" in row or not audio:
            output["utterances"] = read_utterances(fields, "utterances", _LATEST)
            if fields.flag("untranscribed", False) and output["utterances"]:
                output["untranscribed"] = True
        if audio:
            output["audio"] = audio
        records.append(JournalRecord(item.key, output=output))

    read(add)
    return Predictions(records, recordings.audio)


def _is_wav(path: Path) -> bool:
    return path.suffix.lower() == ".wav"


def _recordings(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yield each WAV file with its id, where a slash is a subfolder. Skip macOS's hidden files."""
    for path in sorted(filter(_is_wav, folder.rglob("*"))):
        name = path.relative_to(folder).with_suffix("")
        if not any(part.startswith(".") for part in name.parts):
            yield name.as_posix(), path


def _fdb_outputs(root: Path, dataset: Dataset, listen: bool) -> Iterator[tuple[str, Path]]:
    """Yield the id and the transcript or recording of each Full-Duplex-Bench example."""
    ids = {item.key.partition("/")[2] for item in dataset.items}
    # An instance of other data may well be called "output".
    if any(name.rpartition("/")[2] == "output" for name in ids):
        return
    for folder in layout.find_folders(root, _FDB):
        transcript, recording = (folder / name for name in _FDB)
        if (name := layout.id_of(folder)) in ids or not layout.is_skipped(folder):
            yield name, recording if listen or not transcript.exists() else transcript


def _read_files(
    files: Iterable[tuple[str, Path]], dataset: Dataset, recogniser: str
) -> Predictions:
    finder, recordings = Finder(dataset, _SHAPE), Recordings(None)
    sounds: list[tuple[Item, MediaFile]] = []
    outputs: dict[str, dict[str, Any]] = {}
    claimed = []
    for name, path in files:
        try:
            claimed.append((finder.claim({"id": name}, str(path)), path))
        except InputError as error:
            raise error.at(str(path)) from None
    for item, path in claimed:
        if item is None:
            continue
        sound = path if _is_wav(path) else path.with_name(layout.RECORDING)
        outputs[item.key] = {} if sound == path else {"utterances": layout.read_chunks(path)}
        if sound == path:
            sounds.append((item, MediaFile(str(path), path)))
        if sound == path or sound.exists():
            file = MediaFile(str(sound), sound)
            outputs[item.key]["audio"] = recordings.take(Job(item), _STEP, file)
    conditions = {"transcripts": layout.TRANSCRIPT} if len(sounds) < len(outputs) else {}
    if sounds:
        from avdialog.benchmarks.dive.data.transcribe import transcribe_recordings

        heard, models = transcribe_recordings(sounds, recogniser)
        conditions |= models
        outputs |= {key: output | outputs[key] for key, output in heard.items()}
    records = [JournalRecord(key, output=output) for key, output in outputs.items()]
    return Predictions(records, recordings.audio, conditions)
