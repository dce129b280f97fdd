"""Simulated playback of a model's speech, which arrives faster than it would be heard."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from avdialog.base.errors import ItemError
from avdialog.models.silent_token import strip_silent_token
from avdialog.models.waveform import pcm_wav
from avdialog.protocols.duplex.transcripts import distribute_words, split_words
from avdialog.runs.replies import mark_thinking, merge_removals
from avdialog.scoring.replies import extract_answer

#: In seconds. A shorter sound is not speech, and a shorter silence lies inside a word.
_MIN_SPEECH_SECONDS = 0.1
#: Loudness is measured over this many seconds.
STEP = 0.005
#: The threshold of audibility, in 16-bit samples: -50 dBFS.
_AUDIBLE = 32768 * 10 ** (-50 / 20)
_IN_MEMORY, _STEPS_AT_ONCE = 4 * 1024**2, 2000

#: A half-open range of sample indices.
SampleSpan = tuple[int, int]

_SECONDS_A_WORD = 0.4
#: What is still queued when we stop listening plays out, for at most this many seconds.
_OVERHANG = 60.0
MAX_CHARACTERS, MAX_PIECES, _MAX_NOTES = 200_000, 100_000, 20
TOO_LONG = f"speech that would play over {_OVERHANG:g} s after listening ended was cut"
TOO_WORDY = f"text past {MAX_CHARACTERS:,} characters was dropped"
SOUNDLESS = "a transcript came with no audible speech, and so was not counted"
_RATES = range(4000, 192_001)


class _SpeechTrack:
    """The model's speech on the input's clock, as mono 16-bit samples. It spills to disk."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.length = 0
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 - until `close`

    def add(self, at: int, pcm: bytes) -> None:
        """Write samples, starting at sample `at`."""
        if 2 * at > _IN_MEMORY:
            self._file.rollover()  # before a long silence is made in memory
        self._file.seek(2 * at)
        self._file.write(pcm)
        self.length = at + len(pcm) // 2

    def cut(self, at: int) -> None:
        """Drop everything from sample `at` on."""
        if at < self.length:
            self._file.truncate(2 * at)
            self.length = at

    def converted(self, pcm: bytes, rate: int) -> bytes:
        """Resample to this track's rate. Interpolation is quick, and keeps timing and loudness."""
        if rate == self.rate or not pcm:
            return pcm
        samples = np.frombuffer(pcm, "<i2")
        slots = np.arange(round(len(samples) * self.rate / rate)) * (rate / self.rate)
        return bytes(np.interp(slots, np.arange(len(samples)), samples).astype("<i2").data)

    def audible(self) -> list[SampleSpan]:
        """Return the spans of speech, without silence and very short sounds."""
        step, blip = round(STEP * self.rate), round(_MIN_SPEECH_SECONDS * self.rate)
        spans: list[SampleSpan] = []
        self._file.seek(0)
        for at in range(0, self.length, step * _STEPS_AT_ONCE):
            samples = np.frombuffer(self._file.read(2 * step * _STEPS_AT_ONCE), "<i2")
            steps = np.pad(samples, (0, -len(samples) % step)).astype(np.float32).reshape(-1, step)
            loud = np.square(steps).mean(axis=1) > _AUDIBLE**2
            edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)) * step + at
            for start, end in edges.reshape(-1, 2).tolist():
                _append_span(spans, start, min(end, self.length), blip)
        return [(start, end) for start, end in spans if end - start >= blip]

    def wav(self) -> bytes:
        self._file.seek(0)
        return pcm_wav(self._file.read(), self.rate)

    def close(self) -> None:
        self._file.close()


def _append_span(spans: list[SampleSpan], start: int, end: int, gap: int = 1) -> None:
    """Append a later span, merged with the last if less than `gap` lies between them."""
    if spans and start - spans[-1][1] < gap:
        start = spans.pop()[0]
    spans.append((start, end))


@dataclass
class _Response:
    """The text and audio that have arrived for one response."""

    text: list[str] = field(default_factory=list)
    #: When each piece of the text came.
    times: list[float] = field(default_factory=list)
    #: Where it lies on the track, and how many samples came, played or not.
    spans: list[SampleSpan] = field(default_factory=list)
    received: int = 0
    #: Half a sample, which waits for the next chunk.
    odd: bytes = b""
    #: For text alone: when it became visible, and its length if that is not by its words.
    shown: float | None = None
    seconds: float | None = None
    interrupted: float | None = None
    #: Whether it takes no more words. A transcript that had not begun may still follow its sound.
    sealed: bool = False

    @property
    def played(self) -> int:
        return sum(end - start for start, end in self.spans)


@dataclass(frozen=True)
class PlaybackResult:
    """The utterances and audio that a listener would have heard in one stream."""

    utterances: list[dict[str, Any]]
    #: The indices of the utterances that have no transcript.
    wordless: list[int]
    wav: bytes | None
    #: Further keys of the stream's output: what was removed from its text, and who answered.
    facts: dict[str, Any]


class Playback:
    """The output sink of one attempt at a stream. It ignores what arrives after `end`."""

    def __init__(self, now: Callable[[], float], end: float, *, is_real_time: bool = False) -> None:
        self._now, self._end = now, end
        self.is_real_time = is_real_time
        self._responses: dict[str, _Response] = {}
        self._uninterrupted: list[str] = []
        self._track: _SpeechTrack | None = None
        self._characters = self._pieces = 0
        self.usage: Counter[str] = Counter()
        self.notes: list[str] = []
        #: For a polled model: the merged metadata of its replies.
        self.facts: dict[str, Any] = {}
        self.error: BaseException | None = None
        self.on_usage: Callable[[Mapping[str, float]], None] = lambda usage: None

    def queued(self) -> float:
        track = self._track
        return max(0.0, track.length / track.rate - self._now()) if track else 0.0

    def play(self, response: str, pcm: bytes, rate: int) -> None:
        now = self._now()
        if rate not in _RATES:
            self.fail(ItemError(f"the model's speech has a sample rate of {rate!r:.20}."))
        if (state := self._response(response, now)) is None or state.sealed:
            return
        track = self._track = self._track or _SpeechTrack(rate)
        pcm = state.odd + pcm
        whole = len(pcm) - len(pcm) % 2
        pcm, state.odd = track.converted(pcm[:whole], rate), pcm[whole:]
        state.received += len(pcm) // 2
        if state.interrupted is not None:
            return
        start = max(round(now * track.rate), track.length)
        room = 2 * max(0, round((self._end + _OVERHANG) * track.rate) - start)
        if len(pcm) > room:
            self.note(TOO_LONG)
        if pcm := pcm[:room]:
            track.add(start, pcm)
            before = len(state.spans)
            _append_span(state.spans, start, track.length)
            self._count_pieces(len(state.spans) - before)

    def caption(self, response: str, text: str) -> None:
        # A transcript may trail the sound that it is of.
        state = self._responses.get(response) or self._response(response, self._now())
        if state and not state.sealed:
            self._add_text(state, text)

    def write(self, response: str, text: str) -> None:
        now = self._now()
        if (state := self._response(response, now)) and state.interrupted is None:
            self._add_text(state, text)
            if state.shown is None and text.strip():
                state.shown = now

    def say(self, response: str, text: str, seconds: float) -> None:
        self.write(response, text)
        if state := self._responses.get(response):
            state.seconds = seconds

    def interrupt(self) -> Mapping[str, float]:
        now, track, cut = self._now(), self._track, {}
        if now > self._end:
            return {}
        names, self._uninterrupted = self._uninterrupted, []
        for name in names:
            response = self._responses[name]
            response.interrupted, response.sealed = now, bool(response.text)
            if track and response.spans and response.spans[-1][1] > (at := round(now * track.rate)):
                response.spans = [
                    (start, min(end, at)) for start, end in response.spans if start < at
                ]
                cut[name] = response.played / track.rate
        if track:
            track.cut(round(now * track.rate))
        return cut

    def used(self, usage: Mapping[str, float]) -> None:
        self.usage.update(usage)
        self.on_usage(usage)

    def note(self, text: str) -> None:
        if len(self.notes) < _MAX_NOTES and text[:500] not in self.notes:
            self.notes.append(text[:500])

    def fail(self, error: Exception) -> None:
        self.error = self.error or error

    def check(self) -> None:
        """Raise the first error that was reported, if any."""
        if self.error:
            raise self.error

    def heard(self) -> PlaybackResult:
        """Return the timed utterances and audio. It reads the whole track, so use a thread."""
        audible = self._track.audible() if self._track else []
        utterances: list[tuple[float, float, str | None]] = []
        facts = self.facts | self._strip_to_answers()
        for response in self._responses.values():
            if response.received:
                utterances += self._speech_utterances(response, audible)
            else:
                utterances += self._text_utterances(response)
        utterances.sort(key=lambda utterance: utterance[:2])
        return PlaybackResult(
            [{"start": round(a, 4), "end": round(b, 4), "text": t or ""} for a, b, t in utterances],
            [number for number, (_, _, text) in enumerate(utterances) if text is None],
            self._track.wav() if self._track and audible else None,
            facts,
        )

    def close(self) -> None:
        self._end = -1.0
        if self._track:
            self._track.close()

    def _strip_to_answers(self) -> dict[str, Any]:
        """Strip thinking and other non-answer text from each response, once all has arrived."""
        written = ["".join(response.text) for response in self._responses.values()]
        answers = [extract_answer(text) for text in mark_thinking(written)]
        for response, text, answer in zip(self._responses.values(), written, answers, strict=True):
            if answer.text == text:
                continue
            if response.shown is not None:
                answer = replace(answer, text=strip_silent_token(answer.text))
                piece = bisect_right(list(accumulate(map(len, response.text))), answer.start)
                response.shown = response.times[piece] if answer.text else None
            response.text = [answer.text]
        if [answer.text for answer in answers] == written:
            return {}
        removed = merge_removals(
            [self.facts.get("removed", ()), *(answer.removed for answer in answers)]
        )
        return {"raw": "\n".join(written), "removed": removed}

    def _response(self, name: str, now: float) -> _Response | None:
        if now > self._end or self.error:
            return None
        if name not in self._responses:
            self._count_pieces(1)
            self._responses[name] = _Response()
            self._uninterrupted.append(name)
        return self._responses[name]

    def _count_pieces(self, pieces: int) -> None:
        self._pieces += pieces
        if self._pieces > MAX_PIECES:
            self.fail(ItemError(f"the model's output is past the limit of {MAX_PIECES:,} pieces."))

    def _add_text(self, response: _Response, text: str) -> None:
        room = MAX_CHARACTERS - self._characters
        if len(text) > room:
            self.note(TOO_WORDY)
        if text := text[:room]:
            response.text.append(text)
            response.times.append(self._now())
            self._characters += len(text)

    def _text_utterances(self, response: _Response) -> Iterator[tuple[float, float, str]]:
        """Yield the start, end and text of a text-only response, timed by its word count."""
        words = split_words("".join(response.text))
        if response.shown is None:
            if words and response.interrupted is None:
                self.note(SOUNDLESS)
            return
        whole = _SECONDS_A_WORD * len(words) if response.seconds is None else response.seconds
        stop = self._end + _OVERHANG if response.interrupted is None else response.interrupted
        played = min(whole, stop - response.shown)
        if played < whole and response.interrupted is None:
            self.note(TOO_LONG)
        if played == whole:
            yield response.shown, response.shown + whole, "".join(words).strip()
        elif played > 0:
            yield response.shown, stop, distribute_words(words, [played, whole - played])[0]

    def _speech_utterances(
        self, response: _Response, audible: Sequence[SampleSpan]
    ) -> Iterator[tuple[float, float, str | None]]:
        """Yield the start, end and text of each audible stretch of a spoken response."""
        assert self._track is not None
        rate, words = self._track.rate, split_words("".join(response.text))
        stretches: list[SampleSpan] = []
        for start, end in response.spans:
            at = bisect_right(audible, start, key=lambda span: span[1])
            while at < len(audible) and audible[at][0] < end:
                first, last = max(start, audible[at][0]), min(end, audible[at][1])
                _append_span(stretches, first, last, round(_MIN_SPEECH_SECONDS * rate))
                at += 1
        # Less than a step is the edge of its neighbour's sound.
        stretches = [(a, b) for a, b in stretches if b - a > STEP * rate]
        if words and not stretches and response.interrupted is None:
            self.note(SOUNDLESS)
        kept = words[: int(len(words) * response.played / response.received + 0.5)]
        texts = distribute_words(kept, [b - a for a, b in stretches])
        for (start, end), text in zip(stretches, texts, strict=False):
            yield start / rate, end / rate, text if words else None
