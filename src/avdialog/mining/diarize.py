"""Stage 3: speaker diarization, by embeddings or from an RTTM file."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path, PurePath
from threading import Lock
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError
from avdialog.base.paths import to_nfc
from avdialog.base.readers import read_text
from avdialog.media.files import MediaFile
from avdialog.media.sampling import merge_spans
from avdialog.media.sound import Samples
from avdialog.media.video import stream_soundtrack
from avdialog.mining.records import Drop
from avdialog.mining.soundtrack import SoundtrackReader, seconds_in
from avdialog.mining.turns import Doubt, SpeakerSegment, build_conversations
from avdialog.mining.voices import (
    VoiceSplit,
    WindowEmbeddings,
    embed_speech,
    extend_to_onsets,
    label_speakers,
    record_levels,
    split_voices,
    uncertain_turn_ends,
)
from avdialog.models.asr.whisper import TimedWord
from avdialog.models.audio.speaker_embeddings import SpeakerEmbedder
from avdialog.models.audio.vad import RATE, Span

_FORMAT_FIX = (
    "write SPEAKER RECORDING 1 START DURATION <NA> <NA> NAME <NA> <NA>, with times in seconds."
)
# A container's length and its sound's differ a little.
_SLACK_SECONDS = 1.0

# Less than this of another voice cannot be told from a laugh or a shout.
_VOICE_SECONDS = 2.5
# A window this much further from both voices than is usual belongs to neither.
_OUTLIER = 0.8
_THIRD = "A third voice may speak"


class SpeakerSettings(BaseModel):
    """The settings of stage 3."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    #: The speaker embedding: `resemblyzer[:FILE.pt]`, `hf:ID_OR_PATH` or `python:MODULE:FACTORY`.
    speaker_model: str = "resemblyzer"
    #: The speaker model's device. By default a GPU, if there is one.
    speaker_device: str | None = None
    #: A likeness of this or more between the two voices is `one_speaker`.
    same_voice: float = Field(default=0.91, gt=0, le=1)
    #: A likeness below this between the parts of one voice means a third voice.
    other_voice: float = Field(default=0.8, gt=0, le=1)
    #: Less cohesion is a doubt or, where no two voices stand out, `many_speakers`.
    min_cohesion: float = Field(default=0.66, ge=0, le=1)
    #: A second voice with less of the speech is `one_speaker`; a third with as much,
    #: `many_speakers`.
    min_second_share: float = Field(default=0.1, gt=0, le=0.5)
    #: A larger share of overlapping speech in an RTTM file is a doubt.
    max_overlap_share: float = Field(default=0.2, ge=0, le=1)
    #: Shorter conversations are left out. A video with no other is `too_few_turns`.
    min_turns: int = Field(default=3, ge=2)
    #: A longer silence, in seconds, ends a conversation.
    max_silence_s: float = Field(default=10, gt=0)

    @property
    def borderline(self) -> float:
        return (self.same_voice + self.other_voice) / 2


class Diariser:
    """The speaker embedding model of stage 3, which `__init__` loads."""

    def __init__(self, settings: SpeakerSettings) -> None:
        self._settings = settings
        self._embedder = SpeakerEmbedder(settings.speaker_model, settings.speaker_device)
        self._lock = Lock()

    def turns(
        self,
        file: MediaFile,
        heard: Mapping[str, Any],
        rttm: Path | None,
        progress: Callable[[float], None],
    ) -> dict[str, Any]:
        """Split stage 2's result, `heard`, into speakers' turns, or raise `Drop`.

        The result holds `conversations`, each with `turns` and `doubts`, and `segments` of [start,
        end, speaker]. "A" is whoever speaks first.
        """
        settings = self._settings
        words = [TimedWord(**word) for word in heard["words"]]
        speech = [(start, end) for start, end in heard["speech"]]
        if rttm is None:
            segments, doubts = self._detect_segments(file, speech, words, progress)
        else:
            given = read_rttm(rttm, PurePath(file.name).stem, heard["duration"])
            segments, doubts = _segments_from_rttm(given, speech, settings)
        progress(1.0)
        names = dict(zip(dict.fromkeys(each.speaker for each in segments), "AB", strict=False))
        segments = [each._replace(speaker=names[each.speaker]) for each in segments]
        lost = [(start, end) for start, end in heard.get("lost", ())]
        conversations = build_conversations(segments, words, lost, doubts, settings.max_silence_s)
        most = max((len(each["turns"]) for each in conversations), default=0)
        if most < settings.min_turns:
            detail = f"its longest conversation has {most} of {settings.min_turns} turns"
            raise Drop("too_few_turns", detail)
        return {
            "conversations": [c for c in conversations if len(c["turns"]) >= settings.min_turns],
            "segments": [[round(start, 3), round(end, 3), who] for start, end, who in segments],
        }

    def facts(self) -> dict[str, Any]:
        """Return the model's name and revision, for an item's provenance."""
        return {"speaker_model": self._embedder.name, "speaker_revision": self._embedder.revision}

    def _detect_segments(
        self,
        file: MediaFile,
        speech: Sequence[Span],
        words: Sequence[TimedWord],
        progress: Callable[[float], None],
    ) -> tuple[list[SpeakerSegment], list[Doubt]]:
        settings = self._settings
        levels: list[Samples] = []
        reader = SoundtrackReader(record_levels(stream_soundtrack(file, RATE), levels))
        with self._lock:
            every, even = embed_speech(reader, speech, words, self._embedder, progress)
        windows = every.only(even)
        pair = split_voices(windows)
        if pair is None:
            raise Drop("one_speaker", "no part of the speech differs from the rest")
        mixed, alike = pair.cohesion < settings.min_cohesion, pair.likeness >= settings.same_voice
        if mixed and alike:
            raise Drop("many_speakers", f"no two voices stand out: cohesion {pair.cohesion:.2f}")
        if alike:
            raise Drop("one_speaker", f"its most unlike parts have likeness {pair.likeness:.2f}")
        doubts = list(_other_voices(windows, pair, speech, settings))
        segments = label_speakers(every, pair, speech, words)
        spoken: Counter[str] = Counter()
        for start, end, who in segments:
            spoken[who] += round((end - start) * RATE)
        _check_shares([seconds / RATE for seconds in spoken.values()], settings)
        changes = sum(one.speaker != two.speaker for one, two in pairwise(segments))
        if changes < 2 and pair.likeness > settings.borderline and not mixed:
            # One person's voice also drifts, as when they turn from the microphone.
            raise Drop("one_speaker", f"the voice changes once, with likeness {pair.likeness:.2f}")
        for span in uncertain_turn_ends(segments, every, pair, speech, words):
            doubts.append(Doubt("A turn's last words may be the next speaker's", span))
        if mixed:
            doubts.append(Doubt("The voices vary much: more people may speak, or several at once"))
        elif pair.likeness > (settings.same_voice + settings.borderline) / 2:
            doubts.append(Doubt("The two voices are alike: check who says what"))
        return extend_to_onsets(segments, np.concatenate(levels)), doubts


def read_rttm(path: Path, recording: str, duration: float) -> dict[str, list[Span]]:
    """Return each speaker's spans. If the file covers several recordings, use `recording`."""
    recording = to_nfc(recording)
    recordings: dict[str, list[tuple[int, str, float, float]]] = {}
    for row, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].startswith((";", "#")):
            continue
        # Lines of other types are skipped, but one with no type may be a damaged SPEAKER line.
        if not re.fullmatch(r"[\w/-]+", fields[0]):
            raise InputError(f"{path}, line {row}: not a line of RTTM.", _FORMAT_FIX)
        if fields[0].upper() != "SPEAKER":
            continue
        try:
            # The format has no thousands, so a comma is a decimal one.
            start, length = (float(field.replace(",", ".")) for field in fields[3:5])
            name = to_nfc(fields[7])
        except (IndexError, ValueError):
            start = length = math.nan
        if not (start >= 0 and 0 <= length < math.inf):
            raise InputError(f"{path}, line {row}: no start, duration and speaker.", _FORMAT_FIX)
        recordings.setdefault(to_nfc(fields[1]), []).append((row, name, start, start + length))
    if not recordings:
        raise InputError(f"{path} has no SPEAKER line.", _FORMAT_FIX)
    if len(recordings) > 1 and recording not in recordings:
        raise InputError(
            f'{path} covers {len(recordings)} recordings, and none is called "{recording}".',
            "name the video's file, without its suffix, in the second field of its lines.",
        )
    spans: dict[str, list[Span]] = {}
    for row, name, start, end in recordings.get(recording) or next(iter(recordings.values())):
        if end > duration + _SLACK_SECONDS:
            raise InputError(
                f"{path}, line {row}: it ends at {end:g} s, and the sound at {duration:.1f} s.",
                "give the RTTM file of this video, with times in seconds.",
            )
        if start < min(end, duration):
            spans.setdefault(name, []).append((start, min(end, duration)))
    return {name: merge_spans(own) for name, own in spans.items()}


def _other_voices(
    windows: WindowEmbeddings, pair: VoiceSplit, speech: Sequence[Span], settings: SpeakerSettings
) -> Iterator[Doubt]:
    """Look for two voices within each of the pair, then for speech that is like neither."""
    second, weights = pair.lean(windows.vectors) > 0, windows.weights
    spoken = seconds_in(speech, 0, np.inf)
    for side in (~second, second):
        inner = split_voices(windows.only(side))
        if inner is None:
            yield Doubt("One voice is heard too briefly to be sure that it is another person")
            continue
        share = inner.share * weights[side].sum() / weights.sum()
        if share * spoken < _VOICE_SECONDS:
            continue
        if inner.likeness < settings.other_voice and share >= settings.min_second_share:
            raise Drop("many_speakers", f"a third voice has {share:.0%} of the speech")
        if inner.likeness < settings.borderline:
            yield Doubt(_THIRD)
            return
    nearness = (windows.vectors @ pair.centres.T.astype(np.float32)).max(axis=1)
    outliers = (nearness < _OUTLIER * np.median(nearness)) & (weights > 0.99)
    for start, end in merge_spans(map(tuple, windows.times[outliers].tolist())):
        if end - start >= _VOICE_SECONDS:
            yield Doubt(_THIRD, (start, end))


def _check_shares(seconds: Sequence[float], settings: SpeakerSettings) -> None:
    _, second, *others = (each / (sum(seconds) or 1) for each in sorted([*seconds, 0, 0])[::-1])
    if sum(others) >= settings.min_second_share:
        detail = f"{len(seconds)} speak, with {sum(others):.0%} of the speech beyond the main two"
        raise Drop("many_speakers", detail)
    if second < settings.min_second_share:
        raise Drop("one_speaker", f"a second voice has {second:.0%} of the speech")


def _segments_from_rttm(
    given: Mapping[str, Sequence[Span]], speech: Sequence[Span], settings: SpeakerSettings
) -> tuple[list[SpeakerSegment], list[Doubt]]:
    """Return the two main speakers' segments from RTTM spans, and doubts about them.

    A speaker who starts cuts off one who is speaking, unless the other goes on after them.
    """
    seconds = {name: seconds_in(spans, 0, np.inf) for name, spans in given.items()}
    _check_shares(list(seconds.values()), settings)
    main = sorted(seconds, key=seconds.__getitem__)[-2:]
    doubts = [
        Doubt("A third voice speaks", span)
        for span in merge_spans(span for name in given if name not in main for span in given[name])
    ]
    named = merge_spans(span for spans in given.values() for span in spans)
    anyone = seconds_in(named, 0, np.inf)
    if (overlap := sum(seconds.values()) / anyone - 1) > settings.max_overlap_share:
        doubts.append(Doubt(f"People speak at once in {overlap:.0%} of the speech"))
    for start, end in speech:
        if end - start - seconds_in(named, start, end) >= _VOICE_SECONDS:
            doubts.append(Doubt("The RTTM file names no speaker for some speech", (start, end)))
    segments: list[SpeakerSegment] = []
    spans = (SpeakerSegment(*span, name) for name in main for span in given[name])
    for segment in sorted(spans, key=lambda each: (each.start, -each.end)):
        if segments and segment.end <= segments[-1].end:
            continue
        if segments and segment.start < segments[-1].end:
            segments[-1] = segments[-1]._replace(end=segment.start)
        segments.append(segment)
    return segments, doubts
