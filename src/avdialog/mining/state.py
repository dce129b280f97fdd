"""The state of every video, conversation and target turn, derived from the stages' journals.

A result is keyed by everything that decides it. So a changed setting finds no results in the
stages that it affects, and nothing has to be deleted or kept in step.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from avdialog.base.errors import MediaError
from avdialog.base.unicode_scripts import HAN_BMP, KANA, SOUTHEAST_ASIAN
from avdialog.data.items import Item
from avdialog.media.files import MediaFile
from avdialog.mining.duplicates import DuplicateFinder
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    SOURCE,
    SPEAKERS,
    Drop,
    InputEntry,
    MiningManifest,
    PipelineSettings,
    file_stamp,
)
from avdialog.runs.journal import Job, Journal

TurnRecord = Mapping[str, Any]
MIN_HISTORY = 2
#: Scripts without spaces between words, whose characters are counted as Han ones are.
_CHARACTER = re.compile(f"[{HAN_BMP}{KANA}{SOUTHEAST_ASIAN}]")
#: Word times are not exact, so the cut keeps at least this far from the target's first word.
_MARGIN = 0.1
_PADDING = 0.3

State = Literal["kept", "dropped", "error", "pending"]
SEARCHES, VIDEOS, CONVERSATIONS, TURNS = "searches", "videos", "conversations", "turns"
StageOutput = Mapping[str, Any]


@dataclass(frozen=True)
class ClipCut:
    """The clip before a target turn, with its dialogue history.

    `start`, `end` and `target_end` are times in the video, and `history` has times in the clip.
    """

    start: float
    end: float
    target_end: float
    history: list[dict[str, Any]]
    role: str
    text: str
    doubts: list[str]

    @property
    def length(self) -> float:
        return round(self.end - self.start, 3)


def split_tokens(text: str) -> list[str]:
    """Split text into lower-case words, or characters in scripts without spaces.

    >>> split_tokens("It's red, 红色!")
    ['its', 'red', '红', '色']
    """
    pieces = _CHARACTER.sub(r" \g<0> ", text.casefold()).split()
    bare = (p if _CHARACTER.match(p) else "".join(filter(str.isalnum, p)) for p in pieces)
    return [piece for piece in bare if piece]


def cut_before(
    turns: Sequence[TurnRecord], index: int, duration: float, settings: PipelineSettings
) -> ClipCut:
    """Return the longest allowed clip before the turn at `index`, or raise `Drop`."""
    target = turns[index]
    _drop_if_trivial(target["text"], settings)
    gap = target["start"] - max(turn["end"] for turn in turns[:index])
    end = round(target["start"] - max(gap / 2, _MARGIN), 3)
    for first in range(max(0, index - settings.history_turns), index - MIN_HISTORY + 1):
        start = round(max(0.0, turns[first]["start"] - _padding(turns, first)), 3)
        if end - start <= settings.max_clip_s:
            break
    else:
        raise Drop("long_turns", f"the two turns before it last over {settings.max_clip_s:g} s")
    if end <= turns[index - 1]["start"]:
        raise Drop("overlap", "it starts together with the turn before it")
    history = [
        {
            "speaker": turn["speaker"],
            "start": round(turn["start"] - start, 3),
            "end": round(min(turn["end"], end) - start, 3),
            "text": turn["text"],
        }
        for turn in turns[first:index]
    ]
    doubts = ["No pause comes before the target turn: listen to the cut."] if gap < _MARGIN else []
    target_end = round(min(duration, target["end"] + _padding(turns, index + 1)), 3)
    return ClipCut(start, end, target_end, history, target["speaker"], target["text"], doubts)


def _padding(turns: Sequence[TurnRecord], index: int) -> float:
    """Return the seconds of the gap before a turn that each neighbour may take."""
    if not 0 < index < len(turns):
        return _PADDING
    return float(min(_PADDING, max(0, turns[index]["start"] - turns[index - 1]["end"]) / 2))


def _drop_if_trivial(text: str, settings: PipelineSettings) -> None:
    tokens = split_tokens(text)
    characters = sum(bool(_CHARACTER.match(token)) for token in tokens)
    words, han = settings.min_reply_words, settings.min_reply_han
    if (len(tokens) - characters) * han + characters * words < words * han:
        raise Drop("trivial_reply", f'"{text}" is under {words} words or {han} Han characters')


@dataclass(frozen=True)
class StageOutcome:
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
class SourceVideo:
    """A source video that stage 1 has probed."""

    entry: InputEntry
    path: Path
    stamp: str
    sha256: str
    duration: float
    #: What yt-dlp reported.
    web: StageOutput

    @property
    def id(self) -> str:
        return self.sha256[:16]

    def file(self) -> MediaFile:
        """Return the video's file. Raise `MediaError` if it has changed since it was mined."""
        file = MediaFile(self.entry.name, self.path).long()
        file.check()
        if file_stamp(self.path) != self.stamp and file.content_hash() != self.sha256:
            raise MediaError(f"{file.name}: it has been replaced. Repeat `avdialog mine`.")
        return file


@dataclass(frozen=True)
class VideoPair:
    """Two videos with similar fingerprints, whose soundtracks are to be compared."""

    first: SourceVideo
    second: SourceVideo


@dataclass(frozen=True)
class MinedConversation:
    """A run of two speakers' alternating turns in a video."""

    video: SourceVideo
    lang: str
    turns: Sequence[TurnRecord]
    doubts: Sequence[str]
    #: The models of stages 2 and 3.
    facts: StageOutput


@dataclass(frozen=True)
class TargetTurn:
    """A turn that may become an item, with the clip before it."""

    conversation: MinedConversation
    cut: ClipCut

    def identity(self) -> list[Any]:
        cut = self.cut
        return [self.conversation.video.id, cut.start, cut.end, cut.history, cut.role, cut.text]


class NamedJob(Job):
    """A job that messages call by the `name` in its inputs, since its key is a hash."""

    def __str__(self) -> str:
        return str(self.item.inputs["name"])


@dataclass(frozen=True)
class StageTask:
    """A job that has no result yet. `subject` is what its stage works on."""

    job: Job
    #: The video's position. Tasks of one video share it, and so go to one process.
    place: int
    subject: Any


class PipelineState:
    """A snapshot of all stages: each input's outcome, and the tasks still to do."""

    def __init__(
        self,
        work: Path,
        manifest: MiningManifest,
        journals: Mapping[str, Journal],
        duplicates: DuplicateFinder,
    ) -> None:
        self._work, self._manifest, self._journals = work, manifest, journals
        self._settings = manifest.pipeline
        self.outcomes: list[StageOutcome] = []
        self.tasks: defaultdict[str, list[StageTask]] = defaultdict(list)
        #: The targets that passed stage 5, each with its result.
        self.passed: list[tuple[TargetTurn, StageOutput]] = []
        self._place, self._file = 0, ""
        for query, error in manifest.searches.items():
            self._file = query
            if error:
                self._add_outcome(SOURCE, SEARCHES, "", "error", "error", error)
            else:
                self._add_outcome(SOURCE, SEARCHES, "", "kept")
        for place, video in enumerate(list(self._videos(duplicates))):
            self._place, self._file = place, video.entry.name
            for conversation in self._conversations(video):
                for part, target in self._targets(conversation):
                    given = target.identity()
                    if result := self._result(CONTRAST, TURNS, part, video.id, given, target):
                        self._add_outcome(CONTRAST, TURNS, part, "kept")
                        self.passed.append((target, result))

    def heard(self, video: SourceVideo) -> StageOutput:
        """Read a video's stage 2 result, which is too large to hold for every waiting video."""
        variant = self._manifest.variant(LISTEN, video.entry.lang)
        record = self._journals[LISTEN].get(video.id, variant)
        assert record is not None
        return record.output

    def _videos(self, duplicates: DuplicateFinder) -> Iterator[SourceVideo]:
        probed = []
        for place, entry in enumerate(self._manifest.entries):
            self._place, self._file = place, entry.name
            if probe := self._result(SOURCE, VIDEOS, "", entry.key, None, entry):
                if probe["duration"] >= self._settings.min_duration_s:
                    probed.append((entry, probe))
                else:
                    detail = f"{probe['duration']:.1f} s, under {self._settings.min_duration_s:g} s"
                    self._add_outcome(SOURCE, VIDEOS, "", "dropped", "too_short", detail)
        probed.sort(key=lambda p: (p[0].batch, -p[1]["pixels"], p[0].name, p[0].place))
        alike = duplicates.of([probe for _, probe in probed])
        kept: dict[int, SourceVideo] = {}
        by_hash: dict[str, SourceVideo] = {}
        for index, (entry, probe) in enumerate(probed):
            self._file, web = entry.name, probe.get("web", {})
            path = self._work / (entry.path or web["file"])
            video = SourceVideo(
                entry, path, probe["stamp"], probe["sha256"], probe["duration"], web
            )
            if (first := by_hash.setdefault(video.sha256, video)) is not video:
                detail = f"the same bytes as {first.entry.name}"
                self._add_outcome(SOURCE, VIDEOS, "", "dropped", "duplicate", detail)
            elif all(self._differs(kept[n], video) for n in alike[index] if n in kept):
                self._add_outcome(SOURCE, VIDEOS, "", "kept")
                kept[index] = video
                yield video

    def _differs(self, first: SourceVideo, video: SourceVideo) -> bool:
        """Return whether two videos are known to differ. Otherwise record the reason."""
        pair = VideoPair(first, video)
        result = self._result(SOURCE, VIDEOS, "", f"{first.id}-{video.id}", None, pair)
        if result and result["same"]:
            detail = f"the same picture and sound as {first.entry.name}"
            self._add_outcome(SOURCE, VIDEOS, "", "dropped", "duplicate", detail)
        return bool(result and not result["same"])

    def _conversations(self, video: SourceVideo) -> Iterator[MinedConversation]:
        entry = video.entry
        heard = self._result(LISTEN, VIDEOS, "", video.id, entry.lang, video)
        if heard is None:
            return
        self._add_outcome(LISTEN, VIDEOS, "", "kept")
        given = [self._manifest.recipes[LISTEN], entry.lang, entry.rttm_hash]
        split = self._result(SPEAKERS, VIDEOS, "", video.id, given, video)
        if split is None:
            return
        self._add_outcome(SPEAKERS, VIDEOS, "", "kept")
        facts = {LISTEN: heard["facts"], SPEAKERS: split["facts"]}
        for each in split["conversations"]:
            yield MinedConversation(video, heard["lang"], each["turns"], each["doubts"], facts)

    def _targets(self, conversation: MinedConversation) -> Iterator[tuple[str, TargetTurn]]:
        turns, video = conversation.turns, conversation.video
        part = f"{turns[0]['start']:.1f} to {turns[-1]['end']:.1f} s"
        chosen = self._result(FILTER, CONVERSATIONS, part, video.id, turns, conversation)
        if chosen is None:
            return
        self._add_outcome(FILTER, CONVERSATIONS, part, "kept")
        for index in chosen["targets"]:
            part = f"turn at {turns[index]['start']:.1f} s"
            try:
                cut = cut_before(turns, index, video.duration, self._settings)
            except Drop as drop:
                self._add_outcome(FILTER, TURNS, part, "dropped", drop.reason, drop.detail)
            else:
                self._add_outcome(FILTER, TURNS, part, "kept")
                yield part, TargetTurn(conversation, cut)

    def _result(
        self, stage: str, unit: str, part: str, key: str, given: Any, subject: Any
    ) -> StageOutput | None:
        """Return a stage's stored result for one input, or record why there is none."""
        variant = self._manifest.variant(stage, given)
        record = self._journals[stage].get(key, variant)
        if record is not None and not record.failed:
            if "drop" not in record.output:
                return record.output
            reason, detail = record.output["drop"], record.output["detail"]
            self._add_outcome(stage, unit, part, "dropped", reason, detail)
            return None
        name = f"{self._file}, {part}" if part else self._file
        job = NamedJob(Item(key, stage, key, {"name": name}, {}), variant)
        self.tasks[stage].append(StageTask(job, self._place, subject))
        if record is None:
            self._add_outcome(stage, unit, part, "pending")
        else:
            self._add_outcome(stage, unit, part, "error", "error", record.output["error"])
        return None

    def _add_outcome(
        self, stage: str, unit: str, part: str, state: State, reason: str = "", detail: str = ""
    ) -> None:
        self.outcomes.append(StageOutcome(stage, unit, self._file, part, state, reason, detail))
