"""The state of every video, conversation and target turn, derived from the journals.

A result is keyed by everything that decides it. So a changed setting finds no results in the
stages that it affects, and nothing has to be deleted or kept in step.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from avdialog.base.errors import MediaError
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.mining.cutting import Cut, Turn, cut_before
from avdialog.mining.drops import Drop
from avdialog.mining.fingerprint import Suspects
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
SEARCHES, VIDEOS, CONVERSATIONS, TURNS = "searches", "videos", "conversations", "turns"
Output = Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    """What became of one input in one stage."""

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
    """A source video that stage 1 has probed."""

    entry: Entry
    path: Path
    stamp: str
    sha256: str
    duration: float
    #: What yt-dlp reported.
    web: Output

    @property
    def id(self) -> str:
        return self.sha256[:16]

    def file(self) -> MediaFile:
        """Return the video's file. Raise `MediaError` if it has changed since it was mined."""
        file = MediaFile(self.entry.name, self.path).long()
        file.check()
        if stamp_of(self.path) != self.stamp and file.content_hash() != self.sha256:
            raise MediaError(f"{file.name}: it has been replaced. Repeat `avdialog mine`.")
        return file


@dataclass(frozen=True)
class Pair:
    """Two videos with similar fingerprints, whose soundtracks are to be compared."""

    first: Video
    second: Video


@dataclass(frozen=True)
class Conversation:
    """A run of two speakers' alternating turns in a video."""

    video: Video
    lang: str
    turns: Sequence[Turn]
    doubts: Sequence[str]
    #: The models of stages 2 and 3.
    facts: Output


@dataclass(frozen=True)
class Target:
    """A turn that may become an item, with the clip before it."""

    conversation: Conversation
    cut: Cut

    def identity(self) -> list[Any]:
        cut = self.cut
        return [self.conversation.video.id, cut.start, cut.end, cut.history, cut.role, cut.text]


class NamedJob(Job):
    """A job that messages call by the `name` in its inputs, since its key is a hash."""

    def __str__(self) -> str:
        return str(self.item.inputs["name"])


@dataclass(frozen=True)
class Task:
    """A job that has no result yet. `subject` is what its stage works on."""

    job: Job
    #: The video's position. Tasks of one video share it, and so go to one process.
    place: int
    subject: Any


class Survey:
    """A snapshot of all stages: each input's outcome, and the tasks still to do."""

    def __init__(
        self, work: Path, manifest: Manifest, journals: Mapping[str, Journal], suspects: Suspects
    ) -> None:
        self._work, self._manifest, self._journals = work, manifest, journals
        self._settings = manifest.pipeline
        self.outcomes: list[Outcome] = []
        self.tasks: defaultdict[str, list[Task]] = defaultdict(list)
        #: The targets that passed stage 5, each with its result.
        self.passed: list[tuple[Target, Output]] = []
        self._place, self._file = 0, ""
        for query, error in manifest.searches.items():
            self._file = query
            if error:
                self._record(SOURCE, SEARCHES, "", "error", "error", error)
            else:
                self._record(SOURCE, SEARCHES, "", "kept")
        for place, video in enumerate(list(self._videos(suspects))):
            self._place, self._file = place, video.entry.name
            for conversation in self._conversations(video):
                for part, target in self._targets(conversation):
                    if result := self._result(
                        CONTRAST, TURNS, part, video.id, target.identity(), target
                    ):
                        self._record(CONTRAST, TURNS, part, "kept")
                        self.passed.append((target, result))

    def heard(self, video: Video) -> Output:
        """Read a video's stage 2 result, which is too large to hold for every waiting video."""
        variant = self._manifest.variant(LISTEN, video.entry.lang)
        line = self._journals[LISTEN].get(video.id, variant)
        assert line is not None
        return line.output

    def _videos(self, suspects: Suspects) -> Iterator[Video]:
        probed = []
        for place, entry in enumerate(self._manifest.entries):
            self._place, self._file = place, entry.name
            if found := self._result(SOURCE, VIDEOS, "", entry.key, None, entry):
                if found["duration"] >= self._settings.min_duration_s:
                    probed.append((entry, found))
                else:
                    detail = f"{found['duration']:.1f} s, under {self._settings.min_duration_s:g} s"
                    self._record(SOURCE, VIDEOS, "", "dropped", "too_short", detail)
        probed.sort(key=lambda p: (p[0].batch, -p[1]["pixels"], p[0].name, p[0].place))
        alike = suspects.of([found for _, found in probed])
        kept: dict[int, Video] = {}
        by_hash: dict[str, Video] = {}
        for index, (entry, found) in enumerate(probed):
            self._file, web = entry.name, found.get("web", {})
            path = self._work / (entry.path or web["file"])
            video = Video(entry, path, found["stamp"], found["sha256"], found["duration"], web)
            if (first := by_hash.setdefault(video.sha256, video)) is not video:
                detail = f"the same bytes as {first.entry.name}"
                self._record(SOURCE, VIDEOS, "", "dropped", "duplicate", detail)
            elif all(self._differs(kept[n], video) for n in alike[index] if n in kept):
                self._record(SOURCE, VIDEOS, "", "kept")
                kept[index] = video
                yield video

    def _differs(self, first: Video, video: Video) -> bool:
        """Return whether two videos are known to differ. Otherwise record the reason."""
        pair = Pair(first, video)
        found = self._result(SOURCE, VIDEOS, "", f"{first.id}-{video.id}", None, pair)
        if found and found["same"]:
            detail = f"the same picture and sound as {first.entry.name}"
            self._record(SOURCE, VIDEOS, "", "dropped", "duplicate", detail)
        return bool(found and not found["same"])

    def _conversations(self, video: Video) -> Iterator[Conversation]:
        entry = video.entry
        heard = self._result(LISTEN, VIDEOS, "", video.id, entry.lang, video)
        if heard is None:
            return
        self._record(LISTEN, VIDEOS, "", "kept")
        given = [self._manifest.recipes[LISTEN], entry.lang, entry.rttm_hash]
        split = self._result(SPEAKERS, VIDEOS, "", video.id, given, video)
        if split is None:
            return
        self._record(SPEAKERS, VIDEOS, "", "kept")
        facts = {LISTEN: heard["facts"], SPEAKERS: split["facts"]}
        for each in split["conversations"]:
            yield Conversation(video, heard["lang"], each["turns"], each["doubts"], facts)

    def _targets(self, conversation: Conversation) -> Iterator[tuple[str, Target]]:
        turns, video = conversation.turns, conversation.video
        part = f"{turns[0]['start']:.1f} to {turns[-1]['end']:.1f} s"
        chosen = self._result(FILTER, CONVERSATIONS, part, video.id, turns, conversation)
        if chosen is None:
            return
        self._record(FILTER, CONVERSATIONS, part, "kept")
        for index in chosen["targets"]:
            part = f"turn at {turns[index]['start']:.1f} s"
            try:
                cut = cut_before(turns, index, video.duration, self._settings)
            except Drop as drop:
                self._record(FILTER, TURNS, part, "dropped", drop.reason, drop.detail)
            else:
                self._record(FILTER, TURNS, part, "kept")
                yield part, Target(conversation, cut)

    def _result(
        self, stage: str, unit: str, part: str, key: str, given: Any, subject: Any
    ) -> Output | None:
        """Return a stage's stored result for one input, or record why there is none."""
        variant = self._manifest.variant(stage, given)
        line = self._journals[stage].get(key, variant)
        if line is not None and not line.failed:
            if "drop" not in line.output:
                return line.output
            self._record(stage, unit, part, "dropped", line.output["drop"], line.output["detail"])
            return None
        name = f"{self._file}, {part}" if part else self._file
        job = NamedJob(Item(key, stage, key, {"name": name}, {}), variant)
        self.tasks[stage].append(Task(job, self._place, subject))
        if line is None:
            self._record(stage, unit, part, "pending")
        else:
            self._record(stage, unit, part, "error", "error", line.output["error"])
        return None

    def _record(
        self, stage: str, unit: str, part: str, state: State, reason: str = "", detail: str = ""
    ) -> None:
        self.outcomes.append(Outcome(stage, unit, self._file, part, state, reason, detail))
