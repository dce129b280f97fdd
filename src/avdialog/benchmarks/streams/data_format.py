"""The data format of streams. Saved predictions are timed text, or recordings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from avdialog.base.errors import InputError
from avdialog.benchmarks.data_format import DataFormat
from avdialog.benchmarks.predictions import (
    AddRow,
    Finder,
    Predictions,
    Recordings,
    RowShape,
    predictions_file,
    read_rows,
)
from avdialog.benchmarks.streams import fdb
from avdialog.benchmarks.streams.rows import read_event_starts, read_times, read_utterances
from avdialog.data.dataset import Dataset, resolve_input_file
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields
from avdialog.media.files import MediaFile
from avdialog.runs.journal import Job, JournalRecord
from avdialog.runs.outputs import MAX_STOPS
from avdialog.scoring.cues import CUED_EVENTS, EVENT_STARTS
from avdialog.scoring.timing import MERGE_MS

#: In seconds. Speech may run on long past an instance's end.
_LATEST = 10**9
_OUTPUTS = (fdb.TRANSCRIPT, fdb.RECORDING)
_STEP = "reply"


class StreamDataFormat(DataFormat):
    """Reads predictions from a file of rows, a folder of `<id>.wav`, or Full-Duplex-Bench's."""

    importer: ClassVar[fdb.Importer]

    @property
    def recogniser(self) -> str:
        """The ASR model that writes the words of saved recordings."""
        name: str = self.benchmark.settings.recogniser
        return name

    def merge_gap(self, task: str) -> int:
        """Return the longest pause within one of a task's utterances, in milliseconds."""
        return MERGE_MS

    def prefers_recording(self, example: Path) -> bool:
        """Return whether a Full-Duplex-Bench example is heard, though it has a transcript."""
        raise NotImplementedError

    def read_transcript(self, path: Path) -> dict[str, Any]:
        """Return the output that a Full-Duplex-Bench transcript stands for."""
        return {"utterances": fdb.read_chunks(path)}

    def check_inputs(self, item: Item) -> None:
        if not isinstance(item.inputs.get("instruction"), str):
            raise InputError('it has no "instruction".', "give the dataset's `inputs` column.")

    def read_predictions(self, path: Path, dataset: Dataset) -> Predictions:
        if path.is_file() and path.name in _OUTPUTS and (path.parent / fdb.INPUT).is_file():
            return self._read_files([(fdb.id_of(path.parent), path)], dataset)
        if path.is_file() and _is_wav(path):
            return self._read_files([(path.stem, path)], dataset)
        if (file := predictions_file(path)).exists():
            read = partial(read_rows, file, dataset, self._shape)
            return self._read_replies(Recordings(file.parent), read)
        files = list(self._fdb_outputs(path, dataset)) or list(_recordings(path))
        if not files:
            raise InputError(
                f"{path} has no predictions.jsonl, no <id>.wav and no {' or '.join(_OUTPUTS)}.",
                "give the file of predictions, or the folder that holds the recordings.",
            )
        for _, file in files:
            for each in {file, file if _is_wav(file) else file.with_name(fdb.RECORDING)}:
                resolve_input_file(path, each.relative_to(path).as_posix(), "the predictions")
        return self._read_files(files, dataset)

    def transcribed(self, replies: Predictions, items: Mapping[str, Item]) -> Predictions:
        """Find and transcribe the speech in the replies that are a recording alone."""
        sounds = [
            (items[record.key], replies.audio[record.output["audio"]])
            for record in replies.records
            if "utterances" not in record.output
        ]
        heard, conditions = self._hear(sounds)
        records = [replace(r, output={**heard.get(r.key, {}), **r.output}) for r in replies.records]
        # A model that got the media as it is was never given the chance to be interrupted.
        uncued = (items.get(record.key) for record in records if EVENT_STARTS not in record.output)
        if any(item and CUED_EVENTS in (item.hidden or item.inputs) for item in uncued):
            conditions["events"] = "not_cued"
        return Predictions(records, replies.audio, {**replies.conditions, **conditions})

    @property
    def _shape(self) -> RowShape:
        return RowShape(
            self.benchmark.task_names,
            ("id", "key", "task", "utterances", "audio", "untranscribed", EVENT_STARTS, "stops"),
            'write {"id", "utterances": [{"start", "end", "text"}]}.',
            by_line=True,
        )

    def _read_replies(self, recordings: Recordings, read: Callable[[AddRow], None]) -> Predictions:
        records, known = [], self._shape.fields

        def add(item: Item, row: Mapping[str, Any]) -> None:
            fields = RowFields(row, known)
            output: dict[str, Any] = {}
            audio = recordings.named(item, _STEP, row.get("audio"))
            if "utterances" in row or not audio:
                output["utterances"] = read_utterances(fields, "utterances", _LATEST)
                if fields.flag("untranscribed", False) and output["utterances"]:
                    output["untranscribed"] = True
            if audio:
                output["audio"] = audio
            if stops := read_times(fields, "stops", MAX_STOPS):
                output["stops"] = stops
            records.append(JournalRecord(item.key, output=output | read_event_starts(fields, item)))

        read(add)
        return Predictions(records, recordings.audio)

    def _hear(
        self, sounds: Sequence[tuple[Item, MediaFile]]
    ) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
        if not sounds:
            return {}, {}
        from avdialog.benchmarks.streams.transcribe import transcribe_recordings

        return transcribe_recordings(sounds, self.recogniser, self.merge_gap)

    def _fdb_outputs(self, root: Path, dataset: Dataset) -> Iterator[tuple[str, Path]]:
        """Yield the id and the transcript or recording of each Full-Duplex-Bench example."""
        ids = {item.key.partition("/")[2] for item in dataset.items}
        # An instance of other data may well be called "output".
        if any(name.rpartition("/")[2] == "output" for name in ids):
            return
        for folder in fdb.find_folders(root, _OUTPUTS):
            transcript, recording = (folder / name for name in _OUTPUTS)
            if (name := fdb.id_of(folder)) in ids or not self.importer.is_skipped(folder):
                is_heard = self.prefers_recording(folder) or not transcript.exists()
                yield name, recording if is_heard else transcript

    def _read_files(self, files: Iterable[tuple[str, Path]], dataset: Dataset) -> Predictions:
        finder, recordings = Finder(dataset, self._shape), Recordings(None)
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
            sound = path if _is_wav(path) else path.with_name(fdb.RECORDING)
            outputs[item.key] = {} if sound == path else self.read_transcript(path)
            if sound == path:
                sounds.append((item, MediaFile(str(path), path)))
            if sound == path or sound.exists():
                file = MediaFile(str(sound), sound)
                outputs[item.key]["audio"] = recordings.take(Job(item), _STEP, file)
        conditions = {"transcripts": fdb.TRANSCRIPT} if len(sounds) < len(outputs) else {}
        heard, models = self._hear(sounds)
        outputs |= {key: output | outputs[key] for key, output in heard.items()}
        records = [JournalRecord(key, output=output) for key, output in outputs.items()]
        return Predictions(records, recordings.audio, conditions | models)


def _is_wav(path: Path) -> bool:
    return path.suffix.lower() == ".wav"


def _recordings(folder: Path) -> Iterator[tuple[str, Path]]:
    """Yield each WAV file with its id, where a slash is a subfolder. Skip macOS's hidden files."""
    for path in sorted(filter(_is_wav, folder.rglob("*"))):
        name = path.relative_to(folder).with_suffix("")
        if not any(part.startswith(".") for part in name.parts):
            yield name.as_posix(), path
