"""Emotion questions and recorded scripts from MultiDialog's acted conversations."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.tables import read_table
from avdialog.base.validation import validate
from avdialog.base.writers import digest
from avdialog.benchmarks.multi.data.importers import (
    Importer,
    Rows,
    ScriptSettings,
    archive_members,
    emotion_question,
    find_archives,
)
from avdialog.benchmarks.multi.data.rows import canonical_emotion
from avdialog.data.dataset import Source
from avdialog.runs.outputs import MAX_TURNS

EMOTIONS = ("neutral", "happy", "sad", "angry", "fearful", "disgusted", "surprised")
#: Those whose acting the authors' listeners recognised more than 40% of the time.
ACTORS = frozenset("abcefgijk")
_LABELS = {
    "curious to dive deeper": "neutral",
    "disgusting": "disgusted",
    "surprising": "surprised",
}
_FILE = re.compile(r"[^.].*_(\d{1,6})([a-z])\.wav")
_PROFILE = {
    "scenario": "You are chatting about a topic that interests you, and began with: {text}",
    "goal": "Have a pleasant conversation, and trade facts and opinions.",
    "character": "A young adult who talks casually.",
}


class Settings(ScriptSettings):
    #: Read only the splits whose names start so, such as `test`. By default, all.
    split: str = ""


class Utterance(NamedTuple):
    conversation: str
    number: int
    role: str
    text: str
    label: str
    where: str
    #: Both are empty if the folder has no recording of it.
    audio: str
    actor: str


class MultiMultiDialog(Importer):
    OPTIONS = Importer.OPTIONS | {"settings"}
    WANTS = "the folder that holds MultiDialog's metadata.jsonl and data/<split>/*.tar.gz"

    def about(self) -> Source:
        return Source(
            name="multi_multidialog",
            description="items made from MultiDialog, not MULTI-Bench",
            licence="MultiDialog terms",
            card="multi_multidialog.md",
            notes=(
                "MultiDialog's emotions are what its actors were asked to act. The words may tell "
                "them, so its questions count as cue=words.",
                "Its scripts are one side of a conversation, and answer another partner's lines.",
            ),
        )

    def read(self) -> Rows:
        conversations = defaultdict(list)
        for utterance in sorted(self._utterances()):
            conversations[utterance.conversation].append(utterance)
        clips, scripts = [], []
        for utterances in conversations.values():
            if not any(each.audio for each in utterances):
                self.skipped["conversations with no audio here"] += 1
                continue
            for each in utterances:
                if flaw := _flaw(each):
                    self.skipped[f"utterances {flaw}"] += 1
                else:
                    clips.append(each)
            side = [each for each in utterances if each.role == utterances[0].role][:MAX_TURNS]
            if any(map(_flaw, side)):
                self.skipped["scripts with such an utterance"] += 1
            else:
                scripts.append(side)
        return {
            "emotion_recognition": list(map(_question, self.select(clips, lambda u: u.label))),
            "dialogue": list(map(_dialogue, self.select(scripts, lambda script: None))),
        }

    def _utterances(self) -> Iterator[Utterance]:
        path = self.table("metadata.jsonl", (".jsonl",))
        rows = read_table(path, ["conv_id", "utterance_id", "from", "value", "emotion"])
        recordings, seen = self._recordings(), set()
        for row in rows:
            key = row.filled("conv_id"), int(row.number("utterance_id"))
            if key in seen:
                self.skipped["repeated rows"] += 1
                continue
            seen.add(key)
            label = _LABELS.get(row["emotion"].lower()) or canonical_emotion(row["emotion"])
            audio, actor = recordings.get(key, ("", ""))
            yield Utterance(*key, row["from"], row["value"], label, row.where, audio, actor)

    def _recordings(self) -> dict[tuple[str, int], tuple[str, str]]:
        """The name and actor of each recording, unpacked or in an archive."""
        split = validate(Settings, self.config.settings or {}, "--set").split
        recordings = {}
        for path in (*find_archives(self.root), *sorted(self.root.rglob("*.wav"))):
            inside = PurePosixPath(path.relative_to(self.root).as_posix())
            if not any(part.startswith(split) for part in inside.parts):
                continue
            loose = path.suffix == ".wav"
            for file in [inside] if loose else (member for member, _ in archive_members(path)):
                if named := _FILE.fullmatch(file.name):
                    name = str(file) if loose else f"{digest([str(inside), str(file)])}.wav"
                    recordings[file.parent.name, int(named[1])] = name, named[2]
                    if not loose:
                        self.archives.offer(name, path, file)
        if not recordings:
            which = f' of the split "{split}"' if split else ""
            raise InputError(f"{self.root} has no recordings{which}.", f"give {self.WANTS}.")
        return recordings


def _flaw(utterance: Utterance) -> str | None:
    if not utterance.audio or not utterance.text:
        return "with no audio or no text"
    if utterance.actor not in ACTORS:
        return "by actors whose emotions listeners seldom recognised"
    return None if utterance.label in EMOTIONS else "with an unknown emotion"


def _shared(utterance: Utterance) -> dict[str, Any]:
    group = utterance.conversation
    return {"where": utterance.where, "lang": "en", "speech": "recorded", "group_id": group}


def _question(clip: Utterance) -> dict[str, Any]:
    heard = {"audio": clip.audio, "transcript": clip.text, "cue": "words"}
    return _shared(clip) | heard | emotion_question("en", clip.label, EMOTIONS)


def _dialogue(script: list[Utterance]) -> dict[str, Any]:
    return _shared(script[0]) | {
        "profile": {name: part.format(text=script[0].text) for name, part in _PROFILE.items()},
        "topic": "daily",
        "script": [{"text": u.text, "emotion": u.label, "audio": u.audio} for u in script],
    }
