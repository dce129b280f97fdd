"""Emotion questions from a table of labelled recordings, as for EmoDB, ESD or RAVDESS."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from avdialog.base.errors import InputError
from avdialog.base.labels import UNDETERMINED, normalise_label, parse_language
from avdialog.base.progress import print_status
from avdialog.base.tables import TableRow, read_table
from avdialog.base.validation import validate
from avdialog.benchmarks.multi.data.importers import (
    Importer,
    Rows,
    ScriptSettings,
    emotion_question,
)
from avdialog.benchmarks.multi.data.rows import MAX_OPTIONS, canonical_emotion
from avdialog.data.dataset import Source

_UNLABELLED = {"", "-", "?", "n/a", "na", "nan", "null", "unknown"}


class Settings(ScriptSettings):
    #: The language of rows that state none; `und` is unknown.
    lang: str = UNDETERMINED
    #: Whether people or a TTS voice spoke the clips.
    speech: Literal["recorded", "synthetic"] = "recorded"
    #: The dataset's name in reports and on its card.
    name: str = Field("multi_csv", pattern=r"^[\w.@-]+$")
    #: The licence, for the card. By default it is unknown.
    licence: str | None = None
    #: Who recorded and labelled the clips, for the card.
    credit: str = "Not stated."
    #: Whether `data push` may upload the result.
    redistributable: bool = False
    #: The column of audio paths.
    file: str = "file"
    #: The column of emotions.
    emotion: str = "emotion"
    #: The column of speakers, which are the groups. Optional unless set.
    speaker: str = "speaker"
    #: The column of transcripts. Optional unless set.
    text: str = "text"


class MultiCsv(Importer):
    OPTIONS = Importer.OPTIONS | {"settings"}
    WANTS = "a CSV file with the columns file and emotion, or its folder"

    @cached_property
    def _settings(self) -> Settings:
        return validate(Settings, self.config.settings or {}, "--set")

    @cached_property
    def _path(self) -> Path:
        return self.table("labels.csv", (".csv", ".tsv", ".jsonl"))

    @cached_property
    def _table(self) -> list[TableRow]:
        given = self._settings
        named = [getattr(given, n) for n in ("speaker", "text") if n in given.model_fields_set]
        return read_table(self._path, [given.file, given.emotion, *named])

    def about(self) -> Source:
        given = self._settings
        ungrouped = "The table names no speakers, so intervals treat clips as independent."
        return Source(
            name=given.name,
            description="emotion questions from labelled recordings, not MULTI-Bench",
            licence=given.licence,
            redistributable=given.redistributable,
            credit=given.credit,
            card="multi_csv.md",
            notes=() if any(given.speaker in row for row in self._table) else (ungrouped,),
        )

    def read(self) -> Rows:
        clips = self._clips()
        # A table may label its Chinese clips in Chinese and the others in English.
        labels: dict[bool, set[str]] = {}
        for label, clip in clips:
            labels.setdefault(_is_han(label), set()).add(label)
            if len(labels[_is_han(label)]) > MAX_OPTIONS:
                raise InputError(
                    f'{clip["where"]}: "{label}" is one emotion more than {MAX_OPTIONS}.',
                    "merge some, or name the right column with --set emotion=COLUMN.",
                )
        for names in labels.values():
            if len(names) < 2:
                problem = f'{self._path}: there is no other emotion to offer beside "{min(names)}".'
                raise InputError(problem, "add recordings of another.")
        # With their counts, so that a misspelt one shows.
        counts = Counter(label for label, _ in clips).most_common()
        print_status(f"Emotions: {', '.join(f'{label} ({count})' for label, count in counts)}.")
        rows = [
            clip | emotion_question(clip["lang"], label, labels[_is_han(label)])
            for label, clip in self.select(clips, lambda pair: (pair[0], pair[1]["lang"]))
        ]
        return {"emotion_recognition": rows}

    def _clips(self) -> list[tuple[str, dict[str, Any]]]:
        """Each file's label and row, in an order that does not depend on the table's."""
        given = self._settings
        clips: dict[str, tuple[str, dict[str, Any]]] = {}
        for row in self._table:
            name = self.beside(self._path, row.filled(given.file))
            if normalise_label(row[given.emotion]) in _UNLABELLED:
                self.skipped["rows with no emotion"] += 1
                continue
            label = _label(row, given.emotion)
            if name in clips and clips[name][0] != label:
                raise InputError(
                    f"{row.where}: {name} is {label} here, and {clips[name][0]} in an earlier row.",
                    "keep one of the rows.",
                )
            if name in clips:
                self.skipped["repeated rows"] += 1
                continue
            speaker = f"speaker-{row.name(given.speaker)}" if given.speaker in row else None
            clip = {
                "where": row.where,
                "audio": name,
                "lang": self._language(row),
                "group_id": speaker,
                "speech": given.speech,
                "cue": "voice",
                "transcript": row.get(given.text) or row.get("transcript"),
            }
            clips[name] = label, clip
        return [clips[name] for name in sorted(clips)]

    def _language(self, row: TableRow) -> str:
        written = row.get("lang") or row.get("language")
        try:
            return parse_language(written or self._settings.lang)
        except InputError as error:
            raise error.at(row.where if written else "--set lang") from None


def _label(row: TableRow, column: str) -> str:
    label = normalise_label(row[column].replace("_", " "))
    if sum(map(str.isalpha, label)) < (3 if label.isascii() else 1):
        raise InputError(
            f'{row.where}: the emotion "{row[column]}" is a code, which no model can choose.',
            "write the emotion's name, such as angry.",
        )
    return canonical_emotion(label) if label.isascii() else label


def _is_han(label: str) -> bool:
    return "\u4e00" <= label[0] <= "\u9fff"
