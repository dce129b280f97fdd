"""Paralinguistic questions from NVSpeech (Emilia-NV), whose transcripts hold inline tags."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.readers import decode, parse_json
from avdialog.base.tables import TableRow, json_row, read_table
from avdialog.base.validation import validate
from avdialog.benchmarks.multi.data.importers import (
    Importer,
    Rows,
    ScriptSettings,
    archive_members,
    find_archives,
    with_distractors,
)
from avdialog.data.dataset import Source
from avdialog.synth.rng import StableRandom

TAGS = {
    "breathing": "呼吸声",
    "crying": "哭声",
    "laughter": "笑声",
    "cough": "咳嗽声",
    "sigh": "叹气声",
    "uhm": "表示犹豫的“呃”",
    "shh": "示意安静的“嘘”",
    "dissatisfaction-hnn": "表示不满的“哼”",
    "surprise-ah": "表示惊讶的“啊”",
    "surprise-oh": "表示惊讶的“哦”",
    "surprise-yo": "表示惊讶的“哟”",
    "surprise-wa": "表示惊讶的“哇”",
    "question-ah": "表示疑问的“啊”",
    "question-oh": "表示疑问的“哦”",
    "question-ei": "表示疑问的“诶”",
    "question-yi": "表示疑问的“咦”",
    "question-en": "表示疑问的“嗯”",
    "confirmation-en": "表示肯定的“嗯”",
}
#: The question, and a number of options that says nothing of how many are right.
_ASKED = {"easy": ("录音中出现了哪一种声音？", 4), "hard": ("录音中出现了哪些声音？", 6)}
_MOST_TAGS = 4
_TAG = re.compile(r"\[\s*([^\[\]]{1,40}?)\s*\]")
_AUDIO = (".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a")


class Settings(ScriptSettings):
    """The names of the columns. `speaker` must exist only if it is set."""

    #: The column of audio paths.
    file: str = "file"
    #: The column of tagged transcripts, or that field of a shard's JSON files.
    text: str = "text"
    #: The column or field of speakers, which are the groups. Optional unless set.
    speaker: str = "speaker"


class Clip(NamedTuple):
    audio: str
    tags: frozenset[str]
    words: str
    speaker: str
    where: str

    @property
    def difficulty(self) -> str:
        return "easy" if len(self.tags) == 1 else "hard"


class MultiNvSpeech(Importer):
    OPTIONS = Importer.OPTIONS | {"settings"}
    WANTS = "a table of files and tagged transcripts, or a folder of WebDataset .tar shards"

    @cached_property
    def _columns(self) -> Settings:
        return validate(Settings, self.config.settings or {}, "--set")

    def about(self) -> Source:
        return Source(
            name="multi_nvspeech",
            description="items made from NVSpeech (Emilia-NV), not MULTI-Bench",
            licence="cc-by-nc-sa-4.0",
            card="multi_nvspeech.md",
            notes=("NVSpeech's tags are machine-made: a speech recogniser wrote the answers.",),
        )

    def read(self) -> Rows:
        clips = sorted(self._clips(), key=lambda clip: clip.audio)
        counts = Counter(tag for clip in clips for tag in clip.tags) + Counter(TAGS.keys())
        chosen = self.select(clips, lambda clip: clip.difficulty)
        return {"paralinguistic": [self._row(clip, counts) for clip in chosen]}

    def _row(self, clip: Clip, counts: Counter[str]) -> dict[str, Any]:
        question, size = _ASKED[clip.difficulty]
        rng = StableRandom(self.seed, clip.audio)
        # The source counts a sigh as breathing too, so neither is a wrong option for the other.
        options = with_distractors(
            clip.tags, counts, size, rng, lambda tag: "breathing" if tag == "sigh" else tag
        )
        return {
            "where": clip.where,
            "lang": "zh",
            "group_id": clip.speaker and f"speaker-{clip.speaker}",
            "speech": "recorded",
            "audio": clip.audio,
            "question": question,
            "options": [TAGS[tag] for tag in options],
            "answer": [TAGS[tag] for tag in sorted(clip.tags)],
            "difficulty": clip.difficulty,
            "cue": "voice",
            "transcript": clip.words,
        }

    def _clips(self) -> Iterator[Clip]:
        seen = set()
        for audio, row in self._entries():
            text = row[self._columns.text]
            tags = frozenset(tag.lower() for tag in _TAG.findall(text))
            if audio in seen:
                self.skipped["repeats of a file"] += 1
            elif not tags:
                self.skipped["clips with no tag such as [Laughter]"] += 1
            elif tags - TAGS.keys():
                self.skipped["clips with a tag that is not among NVSpeech's 18"] += 1
            elif len(tags) > _MOST_TAGS:
                self.skipped[f"clips with more than {_MOST_TAGS} kinds of tag"] += 1
            else:
                # A gap where a tag stood would show a transcript-fed model that there was one.
                words = re.sub(r"(?<![!-~]) | (?![!-~])", "", " ".join(_TAG.sub(" ", text).split()))
                speaker = self._columns.speaker
                named = row.name(speaker) if row.get(speaker) else ""
                yield Clip(audio, tags, words, named, row.where)
            seen.add(audio)

    def _entries(self) -> Iterator[tuple[str, TableRow]]:
        columns = self._columns
        needed = [columns.text]
        if "speaker" in columns.model_fields_set:
            needed.append(columns.speaker)
        if shards := find_archives(self.source):
            for number, shard in enumerate(shards):
                yield from self._shard(shard, number, needed)
            return
        path = self.table("metadata.jsonl", (".csv", ".tsv", ".jsonl", ".json"))
        for row in read_table(path, [columns.file, *needed]):
            yield self.beside(path, row.filled(columns.file)), row

    def _shard(self, shard: Path, number: int, needed: list[str]) -> Iterator[tuple[str, TableRow]]:
        """WebDataset pairs NAME.json with NAME.mp3 or the like."""
        rows, sounds = {}, {}
        for member, read in archive_members(shard):
            if member.suffix.lower() in _AUDIO:
                sounds[member.with_suffix("")] = member
            elif member.suffix == ".json":
                where = f"{shard}, {member}"
                record = parse_json(decode(read(), where), where)
                rows[member.with_suffix("")] = json_row(record, needed, where)
        if unpaired := len(rows.keys() ^ sounds.keys()):
            self.skipped["files that lack their audio or their JSON"] += unpaired
        for position, stem in enumerate(sorted(rows.keys() & sounds.keys())):
            name = f"{number}-{position}{sounds[stem].suffix}"
            self.archives.offer(name, shard, sounds[stem])
            yield name, rows[stem]
