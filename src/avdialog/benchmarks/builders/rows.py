"""The rows of a built dataset, which hold all that a run sends with the default settings."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from avdialog.base.concurrency import parallel_map
from avdialog.base.errors import InputError, ItemError, MediaError
from avdialog.base.progress import print_status
from avdialog.benchmarks.builders.card import CANARY
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.dataset import (
    RECORDINGS,
    SOUNDTRACK,
    SPARE_RECORDINGS,
    UNSPOKEN_MARK,
    UNSPOKEN_REASON,
    Dataset,
    ItemFiles,
    RequestsRecord,
)
from avdialog.data.items import Item
from avdialog.media.audio import is_copy, load_sound
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile
from avdialog.media.video import load_soundtrack
from avdialog.models.base import Attachment, texts_of
from avdialog.models.inputs import no_soundtrack_error
from avdialog.models.tts.base import Voice
from avdialog.protocols.dialogue.protocol import Dialogue
from avdialog.protocols.dialogue.voice import StoredVoice, UserVoice

if TYPE_CHECKING:
    import datasets

Row = dict[str, Any]

_TEXT_COLUMNS = (
    "key",
    "task",
    "group",
    "system",
    "prompt",
    "skip",
    "reference",
    "inputs",
    "canary",
)
_UNSCRIPTED = "it has no script, so it needs a simulated user"


@dataclass(frozen=True)
class Example:
    """An item with its media, ready to be written as a row."""

    item: Item
    files: ItemFiles


class RowFormat:
    """The columns of a benchmark's built datasets, and the making of one dataset's rows."""

    def __init__(
        self,
        benchmark: str,
        *,
        voice: Callable[[], Voice] | None = None,
        earlier: Dataset | None = None,
    ) -> None:
        """`voice` says the lines of dialogues. The sound that `earlier` has stored is reused."""
        self._benchmark, self._earlier = make_benchmark(benchmark), earlier
        self._earlier_keys = {item.key for item in earlier.items} if earlier else set()
        self.media = self._benchmark.schema.media
        self._video = next((c for c in self.media if c.kind == "video" and not c.hidden), None)
        self._dialogue: Dialogue | None = None
        if any(t.protocol_name == "dialogue" for t in self._benchmark.declared_tasks.values()):
            self._dialogue = cast(Dialogue, self._benchmark.get_protocol("dialogue"))
            if voice:
                self._dialogue.voice = UserVoice(voice)
            elif earlier:
                self._dialogue.bind_data(earlier)
        #: The languages of the lines that have no recording, and whether the voice says each.
        self._synthesised: dict[str, bool] = {}
        #: The causes of the rows on which a run would fail.
        self._faults: dict[str, str] = {}

    @cached_property
    def features(self) -> "datasets.Features":
        import datasets  # which a run on a default suite must not wait for

        kinds = {"image": datasets.Image, "audio": datasets.Audio, "video": datasets.Video}
        columns = {name: datasets.Value("string") for name in _TEXT_COLUMNS}
        for column in self.media:
            feature = kinds[column.kind]()
            columns[column.name] = datasets.List(feature) if column.many else feature
        sounds = datasets.List(datasets.Audio())
        if self._video:
            columns[SOUNDTRACK] = sounds if self._video.many else datasets.Audio()
        if RECORDINGS in columns:
            columns[SPARE_RECORDINGS] = sounds
        if self._dialogue:
            columns[RECORDINGS] = sounds
        return datasets.Features(columns)

    def rows(self, examples: Iterable[Example]) -> Iterator[Row]:
        """Convert examples to rows with their media embedded."""
        # The texts are made in this thread, so that the voice is opened once.
        started = ((example, self._texts(example.item)) for example in examples)
        return parallel_map(lambda pair: self._with_media(*pair), started)

    def skip(self, item: Item) -> str | None:
        """Count an item in `record`. Return why a run with the default settings leaves it out."""
        # First, so that a voice which cannot be opened ends the build, and is no fault of a row.
        if any(line["recording"] is None for line in self.script(item)):
            self._synthesised[item.inputs["lang"]] = self._voice.speaks(item.inputs["lang"])
        return self._why_unasked(item)

    def script(self, item: Item) -> Sequence[Any]:
        """Return a dialogue's lines, or none for any other item."""
        is_dialogue = self._benchmark.get_task(item.task).protocol_name == "dialogue"
        return (item.inputs["script"] or ()) if is_dialogue else ()

    def speak(self, item: Item) -> list[bytes]:
        """Return a WAV file of each line of a dialogue's script that has no recording."""
        lines = enumerate(self.script(item), 1)
        return [self._voice.record(item, n, line) for n, line in lines if line["recording"] is None]

    def record(self) -> RequestsRecord:
        """Return what has made the requests in the rows so far."""
        prompts = self._benchmark.prompt_record()
        record = RequestsRecord(prompts_name=prompts.name, prompts_digest=prompts.digest)
        if self._synthesised:
            record.user_voice = self._voice.label
            record.languages = sorted(lang for lang, said in self._synthesised.items() if said)
        return record

    def warn(self) -> None:
        """Say which rows a run would fail on, if any."""
        if self._faults:
            key = min(self._faults)
            print_status(
                f"warning: a run will fail on {len(self._faults):,} of the rows, so their `skip` "
                f"is set. One is {key}: {self._faults[key]}"
            )

    @property
    def _voice(self) -> UserVoice | StoredVoice:
        assert self._dialogue is not None
        assert self._dialogue.voice is not None
        return self._dialogue.voice

    def _texts(self, item: Item) -> Row:
        skip, reference = self.skip(item), item.reference() if item.hidden else None
        task = self._benchmark.get_task(item.task)
        messages = task.text_messages(item)
        system = "\n".join(texts_of([each for each in messages if each.role == "system"]))
        if reference and skip == UNSPOKEN_REASON:
            reference = json.dumps({**json.loads(reference), UNSPOKEN_MARK: item.inputs["lang"]})
        texts = (
            *(item.key, item.task, item.group),
            *(system, task.prompt(item), skip),
            *(reference, json.dumps(dict(item.inputs)), CANARY),
        )
        return dict(zip(_TEXT_COLUMNS, texts, strict=True))

    def _why_unasked(self, item: Item) -> str | None:
        task = self._benchmark.get_task(item.task)
        is_dialogue = task.protocol_name == "dialogue"
        if is_dialogue and not item.inputs["script"]:
            return _UNSCRIPTED
        try:
            if not task.select([item]):
                return UNSPOKEN_REASON if is_dialogue else "a run asks it only with other settings"
        except InputError as error:
            return error.problem
        return None if task.is_asked(item) else "no reply to it can change a score"

    def _with_media(self, example: Example, row: Row) -> Row:
        import datasets

        item = example.item
        try:
            files = {
                column.name: tuple(
                    MediaFile(file.name, file.read()) for file in example.files.get(column.name, ())
                )
                for column in self.media
            }
        except MediaError as error:
            raise InputError(f"item {item.key}: {error}") from error
        cells: dict[str, list[Any]] = {
            name: [_cell(file.read(), file.name) for file in some] for name, some in files.items()
        }
        recorded = cells.pop(RECORDINGS, [])
        try:
            if self._video and files[self._video.name]:
                cells[SOUNDTRACK] = [wav and _cell(wav) for wav in self._soundtracks(item, files)]
            if not row["skip"]:
                cells[RECORDINGS] = self._lines(item, recorded)
        except ItemError as error:
            if not row["skip"]:
                self._faults[item.key] = row["skip"] = str(error)
        if row["skip"]:
            cells[RECORDINGS if row["skip"] == _UNSCRIPTED else SPARE_RECORDINGS] = recorded
        for name in (name for name in self.features if name not in _TEXT_COLUMNS):
            some, many = cells.get(name, []), isinstance(self.features[name], datasets.List)
            row[name] = some if many else next(iter(some), None)
        return row

    def _soundtracks(self, item: Item, files: ItemFiles) -> list[bytes | None]:
        """Return each video's sound as WAV, or None where it has none or a recording has it too."""
        assert self._video is not None
        videos = files[self._video.name]
        if stored := self._stored_soundtracks(item, videos):
            return stored
        check_decoder()
        sounds = [load_soundtrack(video) for video in videos]
        task = self._benchmark.get_task(item.task)
        if task.protocol_name != "stream":
            messages = task.messages(replace(item, hidden={}), files)
            sent = [
                part for each in messages for part in each.parts if isinstance(part, Attachment)
            ]
            recordings = [load_sound(part.file) for part in sent if part.kind == "audio"]
            if not (any(sounds) or recordings) and any(part.needs_sound for part in sent):
                raise no_soundtrack_error(videos[0])
            sounds = [None if s and any(is_copy(r, s) for r in recordings) else s for s in sounds]
        return [sound.wav() if sound else None for sound in sounds]

    def _stored_soundtracks(self, item: Item, videos: Sequence[MediaFile]) -> list[bytes | None]:
        """Return the earlier build's soundtracks of the same videos, or nothing."""
        earlier, known = self._earlier, item.key in self._earlier_keys
        if not (self._video and earlier and earlier.requests and known):
            return []
        if item.key in earlier.requests.skipped:
            return []
        with suppress(MediaError):  # a damaged build must still be replaced
            if earlier.requests.read(item.key, self._video.name) == [v.read() for v in videos]:
                return earlier.requests.read(item.key, SOUNDTRACK)
        return []

    def _lines(self, item: Item, recorded: Sequence[Any]) -> list[Any]:
        """Return a cell for each line of a dialogue's script: its recording, or else TTS."""
        spoken = iter(self.speak(item))
        return [
            _cell(next(spoken)) if line["recording"] is None else recorded[line["recording"]]
            for line in self.script(item)
        ]


def _cell(data: bytes, name: str | None = None) -> dict[str, Any]:
    """Return a media column's value. Only a file of the item's own has a name."""
    return {"bytes": data, "path": name}
