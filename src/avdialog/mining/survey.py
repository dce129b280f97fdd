"""Where every video, conversation and candidate turn stands, worked out from the journals.

A result is looked up by all that decides it. So a changed setting finds none in the stages that it
affects, and nothing has to be deleted or kept in step.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from avdialog.base.errors import MediaError
from avdialog.base.writing import digest
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.mining.cutting import Cut, Turn, cut_before
from avdialog.mining.drops import Drop
from avdialog.mining.fingerprint import Originals
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    SOURCE,
    SPEAKERS,
    Entry,
    Manifest,
    stamp_of,
)
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal

State = Literal["kept", "dropped", "error", "pending"]
VIDEOS, CONVERSATIONS, TURNS = "videos", "conversations", "turns"
Output = Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    stage: str
    unit: str
    file: str
    #: Which part of the file, if not all of it.
    part: str
    state: State
    reason: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Video:
    entry: Entry
    path: Path
    sha256: str
    duration: float
    #: What yt-dlp reported.
    web: Output

    @property
    def id(self) -> str:
        return self.sha256[:16]

    def file(self) -> MediaFile:
        """Raises `MediaError` if it is no longer the video that was mined."""
        file = MediaFile(self.entry.name, self.path)
        file.check()
        if stamp_of(self.path) != (self.web.get("stamp") or self.entry.stamp) and (
            file.content_hash() != self.sha256
        ):
            raise MediaError(f"{file.name}: it has been replaced. Repeat `avdialog mine`.")
        return file


@dataclass(frozen=True)
class Conversation:
    video: Video
    lang: str
    turns: Sequence[Turn]
    doubts: Sequence[str]
    #: The models of stages 2 and 3.
    facts: Output


@dataclass(frozen=True)
class Target:
    conversation: Conversation
    cut: Cut

    def identity(self) -> list[Any]:
        cut = self.cut
        return [self.conversation.video.id, cut.start, cut.end, cut.history, cut.role, cut.text]


@dataclass(frozen=True)
class Task:
    """A job that has no result yet. `subject` is an `Entry`, or one of the classes above."""

    job: Job
    name: str
    #: Tasks of one video have the same, and go to one process.
    place: int
    subject: Any


class Survey:
    def __init__(
        self, work: Path, manifest: Manifest, journals: Mapping[str, Journal], originals: Originals
    ) -> None:
        self._work, self._manifest, self._journals = work, manifest, journals
        self._settings = manifest.pipeline
        self.outcomes: list[Outcome] = []
        self.tasks: defaultdict[str, list[Task]] = defaultdict(list)
        #: Those that passed stage 5, with its result.
        self.passed: list[tuple[Target, Output]] = []
        self._place, self._file = 0, ""
        for self._place, video in enumerate(list(self._videos(originals))):
            self._file = video.entry.name
            for conversation in self._conversations(video):
                for part, target in self._targets(conversation):
                    if result := self._result(
                        CONTRAST, TURNS, part, video.id, target.identity(), target
                    ):
                        self._note(CONTRAST, TURNS, part, "kept")
                        self.passed.append((target, result))

    def _videos(self, originals: Originals) -> Iterator[Video]:
        probed = []
        for self._place, entry in enumerate(self._manifest.entries):
            self._file = entry.name
            if found := self._result(SOURCE, VIDEOS, "", entry.key, None, entry):
                if found["duration"] >= self._settings.min_duration_s:
                    probed.append((entry, found))
                else:
                    detail = f"{found['duration']:.1f} s, under {self._settings.min_duration_s:g} s"
                    self._note(SOURCE, VIDEOS, "", "dropped", "too_short", detail)
        probed.sort(key=lambda p: (p[0].batch, -p[1]["pixels"], p[0].name, p[0].place))
        copies = originals.of([found for _, found in probed])
        for (entry, found), original in zip(probed, copies, strict=True):
            self._file = entry.name
            if original is None:
                self._note(SOURCE, VIDEOS, "", "kept")
                web = found.get("web", {})
                path = self._work / (entry.path or web["file"])
                yield Video(entry, path, found["sha256"], found["duration"], web)
            else:
                first, its = probed[original]
                alike = "bytes" if its["sha256"] == found["sha256"] else "picture and sound"
                detail = f"the same {alike} as {first.name}"
                self._note(SOURCE, VIDEOS, "", "dropped", "duplicate", detail)

    def _conversations(self, video: Video) -> Iterator[Conversation]:
        entry = video.entry
        heard = self._result(LISTEN, VIDEOS, "", video.id, entry.lang, video)
        if heard is None:
            return
        self._note(LISTEN, VIDEOS, "", "kept")
        given = [self._manifest.recipes[LISTEN], entry.lang, entry.rttm_hash]
        split = self._result(SPEAKERS, VIDEOS, "", video.id, given, (video, heard))
        if split is None:
            return
        self._note(SPEAKERS, VIDEOS, "", "kept")
        facts = {LISTEN: heard["facts"], SPEAKERS: split["facts"]}
        for each in split["conversations"]:
            yield Conversation(video, heard["lang"], each["turns"], each["doubts"], facts)

    def _targets(self, conversation: Conversation) -> Iterator[tuple[str, Target]]:
        turns, video = conversation.turns, conversation.video
        part = f"{turns[0]['start']:.1f} to {turns[-1]['end']:.1f} s"
        chosen = self._result(FILTER, CONVERSATIONS, part, video.id, turns, conversation)
        if chosen is None:
            return
        self._note(FILTER, CONVERSATIONS, part, "kept")
        for index in chosen["targets"]:
            part = f"turn at {turns[index]['start']:.1f} s"
            try:
                cut = cut_before(turns, index, video.duration, self._settings)
            except Drop as drop:
                self._note(FILTER, TURNS, part, "dropped", drop.reason, drop.detail)
            else:
                self._note(FILTER, TURNS, part, "kept")
                yield part, Target(conversation, cut)

    def _result(
        self, stage: str, unit: str, part: str, key: str, given: Any, subject: Any
    ) -> Output | None:
        """The stage's result for one thing. Where there is none, the reason is noted."""
        variant = digest([self._manifest.recipes.get(stage), given])
        line = self._journals[stage].get(key, variant)
        if line is not None and not line.failed:
            if "drop" not in line.output:
                return line.output
            self._note(stage, unit, part, "dropped", line.output["drop"], line.output["detail"])
            return None
        job = Job(Item(key, stage, key, {}, {}), variant)
        name = f"{self._file}, {part}" if part else self._file
        self.tasks[stage].append(Task(job, name, self._place, subject))
        if line is None:
            self._note(stage, unit, part, "pending")
        else:
            self._note(stage, unit, part, "error", "error", line.output["error"])
        return None

    def _note(
        self, stage: str, unit: str, part: str, state: State, reason: str = "", detail: str = ""
    ) -> None:
        self.outcomes.append(Outcome(stage, unit, self._file, part, state, reason, detail))
