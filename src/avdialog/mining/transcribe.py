"""Stage 2: voice activity detection, language detection and ASR with word times."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from threading import Lock
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError, ItemError, first_line, unknown_name_error
from avdialog.media.files import MediaFile
from avdialog.media.sampling import merge_spans
from avdialog.media.sound import Samples
from avdialog.media.video import stream_soundtrack
from avdialog.mining.records import Drop
from avdialog.mining.soundtrack import (
    SoundtrackReader,
    overlaps,
    seconds_in,
    to_samples,
)
from avdialog.models.asr.whisper import TimedWord, WordRecogniser, split_at_pauses
from avdialog.models.audio.vad import RATE, SileroVad, Span
from avdialog.models.settings import RecogniserSettings

# Kept on both sides of speech, so that Whisper hears whole words, and pauses as pauses.
_MARGIN_SECONDS = 0.25

# A window with less speech says too little about its language to overrule those before it.
_SURE_SECONDS = 5.0
_PLAUSIBLE = 0.1
# A window that loops is tried again in halves, and those in halves, while they are this long.
_HALVINGS, _SHORTEST_HALVED = 2, 6.0
# This much speech after the last word means that Whisper stopped early.
_SKIPPED_SECONDS = 1.5


@dataclass(frozen=True)
class SpeechWindow:
    """Stretches of speech that are joined into one input for Whisper."""

    #: Stretches of the soundtrack, each with the number of its first sample.
    parts: tuple[tuple[int, Samples], ...]

    @property
    def sound(self) -> Samples:
        return np.concatenate([part for _, part in self.parts])

    @property
    def start(self) -> float:
        return self.parts[0][0] / RATE

    @property
    def end(self) -> float:
        return (self.parts[-1][0] + len(self.parts[-1][1])) / RATE

    def clock(self, seconds: float) -> float:
        """Convert a time in `sound` to a time in the video."""
        at = to_samples(seconds)
        for first, part in self.parts:
            if at < len(part):
                return (first + at) / RATE
            at -= len(part)
        return self.end

    def split(self, time: float) -> tuple["SpeechWindow", "SpeechWindow"]:
        """Split into the windows before and after a time in the video."""
        at = to_samples(time)
        before = [(first, part[: at - first]) for first, part in self.parts if first < at]
        after = [
            (max(first, at), part[max(0, at - first) :])
            for first, part in self.parts
            if first + len(part) > at
        ]
        return SpeechWindow(tuple(before)), SpeechWindow(tuple(after))

    def halves(self) -> tuple["SpeechWindow", "SpeechWindow"]:
        """Split at a pause near the middle."""
        sound = self.sound
        first = next(split_at_pauses(sound, len(sound) * 3 // 5, RATE))
        return self.split(self.clock(len(first) / RATE))

    def placed(self, word: TimedWord, speech: Sequence[Span]) -> TimedWord:
        """Return a word with times in the video, inside the span of speech that holds most of it.

        Whisper counts a pause as part of the word beside it.
        """
        start, end = self.clock(word.start), self.clock(word.end)
        near = [at for at, _ in overlaps(speech, self.start, self.end)]
        if near:
            at = max(near, key=lambda at: min(end, speech[at][1]) - max(start, speech[at][0]))
            start, end = (min(max(time, speech[at][0]), speech[at][1]) for time in (start, end))
        return TimedWord(round(start, 3), round(end, 3), word.text)


def pack_windows(
    reader: SoundtrackReader, speech: Sequence[Span], longest: int
) -> Iterator[SpeechWindow]:
    """Yield windows of at most `longest` samples. Whisper takes as long over 2 s as over 30."""
    parts: list[tuple[int, Samples]] = []
    padded = ((max(0, start - _MARGIN_SECONDS), end + _MARGIN_SECONDS) for start, end in speech)
    for start, end in merge_spans(padded):
        at, last = to_samples(start), to_samples(end)
        while at < last:
            samples = reader.read(at, min(last, at + longest + 1))
            part = next(split_at_pauses(samples, longest, RATE))
            if sum(len(held) for _, held in parts) + len(part) > longest:
                yield SpeechWindow(tuple(parts))
                parts = []
            parts.append((at, part))
            at += len(part)
    if parts:
        yield SpeechWindow(tuple(parts))


class TranscriptionSettings(BaseModel):
    """The settings of stage 2."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    #: Any Whisper checkpoint with `alignment_heads`. The default is multilingual and fits a CPU.
    whisper: str = "hf:openai/whisper-small"
    #: Whisper's device. By default a GPU, if there is one.
    whisper_device: str | None = None
    #: The codes of the languages to keep. Other videos are dropped as `language`.
    languages: tuple[str, ...] = Field(default=("en", "zh"), min_length=1)
    #: Take every video to be in this language, without detecting it.
    assume_language: str | None = None
    #: Silero VAD's threshold. Quiet sound is first raised by up to 40 dB.
    vad_threshold: float = Field(default=0.5, gt=0, lt=1)
    #: A video with a smaller share of speech is `no_speech`.
    min_speech_share: float = Field(default=0.2, ge=0, le=1)
    #: A video is `asr_loop` if Whisper loops on a larger share of its speech.
    max_loop_share: float = Field(default=0.5, ge=0, le=1)


@dataclass(frozen=True)
class _Stretch:
    span: Span
    lang: str
    #: None where Whisper looped.
    words: list[TimedWord] | None


class VideoTranscriber:
    """The VAD and Whisper models of stage 2, which `__init__` loads."""

    def __init__(self, settings: TranscriptionSettings) -> None:
        scheme, _, target = settings.whisper.partition(":")
        if scheme != "hf" or not target.strip():
            raise InputError(
                f'"whisper" is "{settings.whisper}", but word times need a local Whisper model.',
                "write hf:ID_OR_PATH, such as hf:openai/whisper-small.",
            )
        self._settings = settings
        self._vad = SileroVad(settings.vad_threshold)
        self._whisper = WordRecogniser(
            RecogniserSettings(model=settings.whisper, device=settings.whisper_device)
        )
        named = (settings.assume_language,) if settings.assume_language else settings.languages
        self._language_codes: list[str] = []
        for tag in named:
            if (code := self._whisper.code_for(tag)) is None:
                raise unknown_name_error(f"{target} language", tag, sorted(self._whisper.codes))
            self._language_codes.append(code)
        self._lock = Lock()

    def listen(self, file: MediaFile, progress: Callable[[float], None]) -> dict[str, Any]:
        """Transcribe a video, or raise `Drop`.

        The result holds `lang`, `duration`, the spans of `speech`, timed `words`, and the spans
        `lost` to a loop or another language. `progress` is called with the share that is done.
        """
        speech, duration = self._detect_speech(file)
        spoken = seconds_in(speech, 0, duration)
        if not speech or spoken < self._settings.min_speech_share * duration:
            raise Drop("no_speech", f"{spoken:.1f} s of speech in {duration:.1f} s")
        stretches: list[_Stretch] = []
        languages: Counter[str] = Counter()
        reader = SoundtrackReader(stream_soundtrack(file, RATE))
        for window in pack_windows(reader, speech, self._whisper.longest):
            try:
                with self._lock:
                    stretches += self._transcribe(window, speech, languages)
            except (RuntimeError, ValueError, MemoryError) as error:
                raise ItemError(f"{self._settings.whisper} failed: {first_line(error)}") from error
            progress(min(1.0, seconds_in(speech, 0, window.end) / spoken))
        [(lang, _)] = languages.most_common(1)
        if lang not in self._language_codes:
            wanted = " or ".join(self._language_codes)
            raise Drop("language", f'the speech is in "{lang}", not {wanted}')
        words = [word for part in stretches if part.lang == lang for word in part.words or ()]
        looped = sum(seconds_in(speech, *part.span) for part in stretches if part.words is None)
        if looped and (not words or looped > self._settings.max_loop_share * spoken):
            raise Drop("asr_loop", f"Whisper looped on {looped:.1f} s of {spoken:.1f} s of speech")
        if not words:
            raise Drop("no_speech", f"Whisper found no words in {spoken:.1f} s of voices")
        lost = merge_spans(
            part.span for part in stretches if part.words is None or part.lang != lang
        )
        return {
            "lang": lang,
            "duration": duration,
            "speech": [list(span) for span in speech],
            "words": [asdict(word) for word in words],
            "lost": [[start, min(end, duration)] for start, end in lost],
        }

    def facts(self) -> dict[str, Any]:
        """Return the models' names and revision, for an item's provenance."""
        return {
            "vad": self._vad.name,
            "whisper": self._settings.whisper,
            "whisper_revision": self._whisper.facts()["revision"],
        }

    def _detect_speech(self, file: MediaFile) -> tuple[list[Span], float]:
        sizes = []

        def pieces() -> Iterator[Samples]:
            for piece in stream_soundtrack(file, RATE):
                sizes.append(len(piece))
                yield piece

        return self._vad.spans(pieces()), sum(sizes) / RATE

    def _transcribe(
        self, window: SpeechWindow, speech: Sequence[Span], languages: Counter[str]
    ) -> list[_Stretch]:
        """Transcribe a window, and add its amount of speech to its language in `languages`."""
        encoded = self._whisper.encode(window.sound)
        spoken = seconds_in(speech, window.start, window.end)
        lang = self._language_codes[0] if self._settings.assume_language else None
        if lang is None:
            probabilities = self._whisper.languages(encoded)
            lang = max(probabilities, key=probabilities.__getitem__)
            if languages:
                [(usual, _)] = languages.most_common(1)
                if spoken < _SURE_SECONDS or probabilities[usual] >= _PLAUSIBLE:
                    lang = usual
        languages[lang] += round(spoken * RATE)
        if lang not in self._language_codes:
            return [_Stretch((window.start, window.end), lang, [])]
        return list(self._retry_gaps(window, self._whisper.words(encoded, lang), speech, lang))

    def _retry_gaps(
        self,
        window: SpeechWindow,
        words: list[TimedWord] | None,
        speech: Sequence[Span],
        lang: str,
        halvings: int = _HALVINGS,
    ) -> Iterator[_Stretch]:
        """Yield the window's words with times in the video, retrying what Whisper missed."""

        def retry(part: SpeechWindow) -> Iterator[_Stretch]:
            heard = self._whisper.words(self._whisper.encode(part.sound), lang)
            return self._retry_gaps(part, heard, speech, lang, halvings - 1)

        if words is None:
            if halvings > 0 and len(window.sound) >= _SHORTEST_HALVED * RATE:
                for half in window.halves():
                    yield from retry(half)
            else:
                yield _Stretch((window.start, window.end), lang, None)
            return
        placed = [window.placed(word, speech) for word in words]
        end = placed[-1].end if placed else window.end
        if halvings > 0 and seconds_in(speech, end, window.end) >= _SKIPPED_SECONDS:
            yield _Stretch((window.start, end), lang, placed)
            yield from retry(window.split(end)[1])
        else:
            yield _Stretch((window.start, window.end), lang, placed)
