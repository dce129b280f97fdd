"""Simulated playback of a model's speech, which arrives faster than it would be heard."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.models.silent_token import strip_silent_token
from avdialog.protocols.duplex.speech_track import (
    MIN_SPEECH_SECONDS,
    STEP,
    SampleSpan,
    SpeechTrack,
    append_span,
)
from avdialog.protocols.duplex.transcripts import distribute_words, split_words
from avdialog.runs.replies import mark_thinking, merge_removals
from avdialog.scoring.replies import extract_answer
from avdialog.scoring.timing import SECONDS_A_WORD

#: Seconds of silence that part two answers, and not two words.
_PAUSE = 0.5
#: What is still queued when we stop listening plays out, for at most this many seconds.
_OVERHANG = 60.0
MAX_CHARACTERS, MAX_PIECES, _MAX_NOTES = 200_000, 100_000, 20
TOO_LONG = f"speech that would play over {_OVERHANG:g} s after listening ended was cut"
TOO_WORDY = f"text past {MAX_CHARACTERS:,} characters was dropped"
SOUNDLESS = "a transcript came with no audible speech, and so was not counted"
NO_SPEECH = "the model's sound was all a steady noise floor or clicks, which are not speech"
NO_SILENCE = (
    "the model's sound never fell silent, so a noise floor above -26 dBFS may pass for speech"
)
_RATES = range(4000, 192_001)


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

    @property
    def is_written(self) -> bool:
        """Whether it is text alone, so far."""
        return self.shown is not None and not self.received

    def text_end(self) -> float:
        """Return when a text that is shown would have been said, if nothing cut it short."""
        assert self.shown is not None
        if self.seconds is not None:
            return self.shown + self.seconds
        said = self.shown + SECONDS_A_WORD * len(split_words("".join(self.text)))
        return max(said, self.times[-1])


@dataclass(frozen=True)
class PlaybackResult:
    """The utterances and audio that a listener would have heard in one stream."""

    utterances: list[dict[str, Any]]
    #: The indices of the utterances that have no transcript.
    wordless: list[int]
    wav: bytes | None
    #: Further keys of the stream's output: its `stops`, what was removed, and who answered.
    facts: dict[str, Any]


class Playback:
    """The output sink of one attempt at a stream. It ignores what arrives after `end`."""

    def __init__(
        self,
        now: Callable[[], float],
        end: float,
        *,
        is_real_time: bool = False,
        queues_text: bool = False,
    ) -> None:
        self._now, self.end = now, end
        self.is_real_time, self.queues_text = is_real_time, queues_text
        self._responses: dict[str, _Response] = {}
        self._uninterrupted: list[str] = []
        self._track: SpeechTrack | None = None
        self._characters = self._pieces = 0
        #: When speech that was playing was cut short.
        self._stops: list[float] = []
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
        track = self._track = self._track or SpeechTrack(rate)
        pcm = state.odd + pcm
        whole = len(pcm) - len(pcm) % 2
        pcm, state.odd = track.converted(pcm[:whole], rate), pcm[whole:]
        state.received += len(pcm) // 2
        if state.interrupted is not None:
            return
        start = max(round(now * track.rate), track.length)
        room = 2 * max(0, round((self.end + _OVERHANG) * track.rate) - start)
        if len(pcm) > room:
            self.note(TOO_LONG)
        if pcm := pcm[:room]:
            track.add(start, pcm)
            before = len(state.spans)
            append_span(state.spans, start, track.length)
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

    def gather(self, responses: Sequence[str]) -> None:
        if responses[-1] in self._responses:
            *earlier, last = (self._responses[name] for name in responses)
            for each in reversed(earlier):
                last.text[:0], last.times[:0] = [*each.text, " "], [*each.times, last.times[0]]
                each.text, each.times, each.shown = [], [], None

    def separate_pieces(self, response: str) -> None:
        if state := self._responses.get(response):
            state.text = [f"{piece} " for piece in state.text]

    def interrupt(self) -> Mapping[str, float]:
        now, track, cut = self._now(), self._track, {}
        if now > self.end:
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
        stopped = (self._responses[name] for name in names)
        if cut or any(each.is_written and each.text_end() > now for each in stopped):
            self._stops.append(round(now, 4))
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

    def sound_onset(self, since: float) -> float | None:
        """Return the start of the first audible speech so far that goes on past `since`."""
        if not (track := self._track):
            return None
        # From a little earlier, so that the end of a longer sound is not taken for a click.
        first = max(0, round((since - MIN_SPEECH_SECONDS) * track.rate))
        for start, end in track.speech(first, round(self._now() * track.rate)):
            if end > since * track.rate:
                # A step of the track may begin before the sound that is in it was sent.
                sent = (span for each in self._responses.values() for span in each.spans)
                return max(start, min(a for a, b in sent if b > start)) / track.rate
        return None

    def text_onset(self, since: float) -> float | None:
        """Return the start of the first text with no sound so far that goes on past `since`."""
        if not any(each.is_written for each in self._responses.values()):
            return None
        texts = (self._text_utterances(each) for each in self._answers()[0] if each.is_written)
        return min((start for some in texts for start, end, _ in some if end > since), default=None)

    def heard(self) -> PlaybackResult:
        """Return the timed utterances and audio. It reads the whole track, so use a thread."""
        audible = self._track.speech() if self._track else []
        utterances: list[tuple[float, float, str | None]] = []
        answers, stripped = self._answers()
        facts = self.facts | stripped | ({"stops": self._stops} if self._stops else {})
        for response in answers:
            if response.received:
                utterances += self._speech_utterances(response, audible)
            else:
                utterances += self._text_utterances(response)
        track = self._track
        is_rejected = bool(track and not audible and track.has_audible_sound())
        if is_rejected:
            self.note(NO_SPEECH)
        elif track and audible and TOO_LONG not in self.notes:
            start, end = (edge / track.rate for edge in audible[0])
            if start < _PAUSE and end >= self.end:
                self.note(NO_SILENCE)
        utterances.sort(key=lambda utterance: utterance[:2])
        return PlaybackResult(
            [{"start": round(a, 4), "end": round(b, 4), "text": t or ""} for a, b, t in utterances],
            [number for number, (_, _, text) in enumerate(utterances) if text is None],
            track.wav() if track and (audible or is_rejected) else None,
            facts,
        )

    def close(self) -> None:
        self.end = -1.0
        if self._track:
            self._track.close()

    def _answers(self) -> tuple[list[_Response], dict[str, Any]]:
        """Return the responses without thinking and other non-answer text, and what was removed."""
        responses = list(self._responses.values())
        written = ["".join(response.text) for response in responses]
        answers = [extract_answer(text) for text in mark_thinking(written)]
        for number, (response, answer) in enumerate(zip(responses, answers, strict=True)):
            if answer.text == written[number]:
                continue
            text, shown = answer.text, response.shown
            if shown is not None:
                text = strip_silent_token(text)
                piece = bisect_right(list(accumulate(map(len, response.text))), answer.start)
                shown = response.times[piece] if text else None
            responses[number] = replace(response, text=[text], times=[shown or 0], shown=shown)
        if [answer.text for answer in answers] == written:
            return responses, {}
        removed = merge_removals(
            [self.facts.get("removed", ()), *(answer.removed for answer in answers)]
        )
        return responses, {"raw": "\n".join(written), "removed": removed}

    def _response(self, name: str, now: float) -> _Response | None:
        if now > self.end or self.error:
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
        whole = response.text_end() - response.shown
        stop = self.end + _OVERHANG if response.interrupted is None else response.interrupted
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
                append_span(stretches, first, last, round(MIN_SPEECH_SECONDS * rate))
                at += 1
        # Less than a step is the edge of its neighbour's sound.
        stretches = [(a, b) for a, b in stretches if b - a > STEP * rate]
        if words and not stretches and response.interrupted is None:
            self.note(SOUNDLESS)
        kept = words[: int(len(words) * response.played / response.received + 0.5)]
        lengths = [b - a for a, b in stretches]
        # In unbroken sound, the next answer may begin a moment before its first word comes.
        if len(stretches) > 1 and stretches[-1][0] - stretches[-2][1] >= _PAUSE * rate:
            end = stretches[-1][1]
            at = bisect_right(audible, end - 1, key=lambda span: span[1])
            if audible[at][1] - end > STEP * rate and lengths[-1] < _PAUSE * rate:
                lengths[-1] = 0
        texts = distribute_words(kept, lengths)
        for (start, end), text in zip(stretches, texts, strict=False):
            yield start / rate, end / rate, text if words else None
