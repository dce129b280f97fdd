"""Turning recorded replies into timed utterances, with a VAD and ASR."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avdialog.base.cache import ResponseCache
from avdialog.base.concurrency import run_sync, run_workers
from avdialog.base.errors import InputError, ItemError, MediaError, UnavailableError
from avdialog.base.imports import has_extra, require_extras
from avdialog.base.progress import AdvanceProgress, print_status, progress
from avdialog.base.writers import digest
from avdialog.data.items import Item
from avdialog.judging.assessor import NONE
from avdialog.judging.speech import Transcriber, language_of
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Samples, Sound
from avdialog.models.audio.vad import RATE, SileroVad
from avdialog.scoring.timing import Utterance, merge_utterances, milliseconds

#: Shorter sounds are not speech, and shorter silences are not pauses.
MIN_SPEECH_MS = 100
_FRAME_MS = 10
_FRAME = RATE * _FRAME_MS // 1000
# The audibility threshold, as a fraction of the level of loud frames: 34 dB below them.
_AUDIBLE = 0.02
# How late a VAD may be with a soft sound.
_REACH_MS = 300

#: Cache key versions. Raise the first when the same recording would give other times, and the
#: second when the same times would give another clip.
_SPEECH_VERSION, _WORDS_VERSION = 2, 1
# Extra audio for ASR on each side of an utterance, since a VAD clips soft first and last sounds.
_MARGIN_MS = 200
# A fraction of full scale. Channels that differ by less are copies, and a lower peak is silence.
_SILENCE_LEVEL = 0.01


@dataclass(frozen=True)
class _RecordedReply:
    """One recorded reply, with the spans of speech in it."""

    item: Item
    file: MediaFile
    content: str
    speech: list[Utterance]
    #: Whether it has sound, none of which is speech.
    noise: bool


def transcribe_recordings(
    recordings: Sequence[tuple[Item, MediaFile]], recogniser: str, merge_gap: Callable[[str], int]
) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """Find and transcribe the speech in recordings, which are on their inputs' clocks.

    `merge_gap` gives a task's longest pause within an utterance, in milliseconds.
    Return the journal outputs by item key, and the conditions that name the VAD and ASR models.
    Every file is read before the first is transcribed, so that a bad one costs nothing.
    """
    transcriber, cache = Transcriber(recogniser), ResponseCache()
    if recogniser.startswith("hf:") and not has_extra("speech"):
        require_extras("Hearing recordings", "torch", "speech")
    vad = SileroVad(min_speech_s=MIN_SPEECH_MS / 1000)
    replies = []
    with progress("Finding speech", len(recordings)) as advance:
        for item, file in recordings:
            try:
                replies.append(_find_speech(item, file, vad, cache, merge_gap(item.task)))
            except MediaError as error:
                raise InputError(str(error)) from error
            advance(True)
    if noisy := [reply.file.name for reply in replies if reply.noise]:
        print_status(
            f"warning: recordings with sound but no speech count as silence ({len(noisy)}, "
            f"such as {noisy[0]})."
        )
    if recogniser != NONE:
        run_sync(_CachedTranscriber(transcriber, cache).fill_in(replies))
    outputs: dict[str, dict[str, Any]] = {}
    for reply in replies:
        utterances = [
            {"start": a / 1000, "end": b / 1000, "text": text} for a, b, text in reply.speech
        ]
        flags = {"untranscribed": True} if utterances and recogniser == NONE else {}
        outputs[reply.item.key] = {"utterances": utterances, **flags}
    return outputs, {"vad": vad.name.replace(" ", "@"), "recogniser": transcriber.label}


def _find_speech(
    item: Item, file: MediaFile, vad: SileroVad, cache: ResponseCache, gap: int
) -> _RecordedReply:
    content = file.content_hash()
    key = digest(["speech", _SPEECH_VERSION, content, vad.name])
    if (cached := cache.get(key)) is None:
        [samples] = _load_mono(file).resampled(RATE).samples
        spans = _speech_spans(samples, vad)
        cached = {"spans": [span[:2] for span in spans], "loud": _peak(samples) > _SILENCE_LEVEL}
        cache.put(key, cached)
    speech = merge_utterances((Utterance(*span) for span in cached["spans"]), gap)
    return _RecordedReply(item, file, content, speech, cached["loud"] and not speech)


def _speech_spans(samples: Samples, vad: SileroVad) -> list[Utterance]:
    """Return the spans of speech in mono samples at `RATE`.

    A VAD's edges are off by several frames. Where the background is inaudible, as in a model's
    own output, the level places them better. Elsewhere they stay as they are.
    """
    if not samples.any():
        return []
    levels = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME).std(axis=1)
    spans = [Utterance(milliseconds(a), milliseconds(b)) for a, b in vad.spans([samples])]
    between = np.ones(len(levels), bool)
    for span in spans:
        between[_frame_slice(span.start, span.end)] = False
    # Twice the level of its quieter frames, since some of the others may be speech.
    background = 2 * float(np.quantile(levels[between], 0.25)) if between.any() else 0.0

    # Silero misses whole words in fast counting, but detects them when they are given alone.
    if (threshold := _AUDIBLE * float(levels.max())) > background:
        for run in _loud_spans(levels, threshold, 0):
            unseen = between[_frame_slice(run.start, run.end)].all()
            if unseen and run.end - run.start >= MIN_SPEECH_MS:
                alone = samples[run.start * RATE // 1000 : run.end * RATE // 1000]
                spans += [run] if vad.spans([np.pad(alone, RATE // 4)]) else []

    refined: list[Utterance] = []
    for span in spans:
        threshold = _AUDIBLE * float(np.quantile(levels[_frame_slice(span.start, span.end)], 0.95))
        around = _frame_slice(span.start - _REACH_MS, span.end + _REACH_MS)
        runs = [span]
        if threshold > background:
            runs = _loud_spans(levels[around], threshold, around.start)
        refined += [run for run in runs if run.start < span.end and run.end > span.start]
    merged = merge_utterances(refined, MIN_SPEECH_MS)
    return [run for run in merged if run.end - run.start >= MIN_SPEECH_MS]


def _frame_slice(start: int, end: int) -> slice:
    return slice(max(0, start // _FRAME_MS), -(-end // _FRAME_MS))


def _loud_spans(levels: Samples, threshold: float, first: int) -> list[Utterance]:
    """Return the spans louder than `threshold`, in levels that begin at frame `first`."""
    changes = np.flatnonzero(np.diff(levels > threshold, prepend=False, append=False))
    edges = ((first + changes) * _FRAME_MS).reshape(-1, 2).tolist()
    return merge_utterances((Utterance(start, end) for start, end in edges), MIN_SPEECH_MS)


def _load_mono(file: MediaFile) -> Sound:
    """Load a recording as mono. Raise if its channels differ, since one may be the user's."""
    sound = load_sound(file).in_phase()
    if _peak(sound.samples - sound.samples[:1]) > _SILENCE_LEVEL:
        raise InputError(
            f"{file.name}: its {len(sound.samples)} channels differ, and one may be the user's.",
            "keep only the model's channel, as with `ffmpeg -i IN.wav -af 'pan=mono|c0=c1' "
            "OUT.wav` for the second.",
        )
    return sound.mono()


def _peak(samples: Samples) -> float:
    return float(np.abs(samples).max(initial=0))


class _CachedTranscriber:
    """Concurrent ASR over the utterances of recordings, with a cache."""

    def __init__(self, transcriber: Transcriber, cache: ResponseCache) -> None:
        self._transcriber, self._cache = transcriber, cache
        self._failures: list[str] = []
        # Of two files that are alike, the second waits and finds its words in the cache.
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def fill_in(self, replies: Sequence[_RecordedReply]) -> None:
        """Give each utterance its text. With all of them in the cache, no model is loaded."""
        waiting = [
            reply
            for reply in replies
            if not all(self._fill_from_cache(reply, number) for number in range(len(reply.speech)))
        ]
        if not waiting:
            return
        try:
            workers = await self._open()
            with progress("Transcribing", len(waiting)) as advance:

                async def work(reply: _RecordedReply) -> None:
                    async with self._locks[reply.content]:
                        await self._transcribe(reply, advance)

                await run_workers(work, waiting, workers)
        finally:
            await self._transcriber.close()
        if self._failures:
            raise InputError(
                f"{len(self._failures)} of {len(replies)} recordings could not be transcribed. "
                f"{self._failures[0]}",
                "score again, which asks only for what is left, or --set recogniser=none.",
            )

    async def _open(self) -> int:
        try:
            return (await self._transcriber.open()).concurrency
        except UnavailableError as error:
            fix = f"{error.fix} Or score" if error.fix else "score"
            raise UnavailableError(
                error.problem, f"{fix} the timing alone, with --set recogniser=none."
            ) from error

    async def _transcribe(self, reply: _RecordedReply, advance: AdvanceProgress) -> None:
        item = reply.item
        try:
            sound = await asyncio.to_thread(_load_mono, reply.file)
            for number, utterance in enumerate(reply.speech):
                if self._fill_from_cache(reply, number):
                    continue
                clip = MediaFile(reply.file.name, _clip(sound, reply.speech, number).wav())
                record = await self._transcriber.transcribe(item.key, clip, language_of(item))
                self._cache.put(self._key(reply, number), {"text": record.output["text"]})
                reply.speech[number] = utterance._replace(text=record.output["text"])
        except ItemError as error:
            self._failures.append(f"{reply.file.name}: {error}")
            advance(False)
        else:
            advance(True)

    def _fill_from_cache(self, reply: _RecordedReply, number: int) -> bool:
        """Fill in an utterance's text from the cache, and return whether it was there."""
        if kept := self._cache.get(self._key(reply, number)):
            reply.speech[number] = reply.speech[number]._replace(text=kept["text"])
        return bool(kept)

    def _key(self, reply: _RecordedReply, number: int) -> str:
        settings = [self._transcriber.identity, language_of(reply.item)]
        bounds = _bounds(reply.speech, number)
        return digest(["words", _WORDS_VERSION, reply.content, bounds, settings])


def _bounds(speech: Sequence[Utterance], number: int) -> tuple[int, int]:
    """Return an utterance's span with margins, which stop halfway to its neighbours."""
    start, end, _ = speech[number]
    before = (speech[number - 1].end + start) // 2 if number else 0
    after = (end + speech[number + 1].start) // 2 if number + 1 < len(speech) else end + _MARGIN_MS
    return max(start - _MARGIN_MS, before), min(end + _MARGIN_MS, after)


def _clip(sound: Sound, speech: Sequence[Utterance], number: int) -> Sound:
    first, last = (at * sound.rate // 1000 for at in _bounds(speech, number))
    return Sound(sound.samples[:, first:last], sound.rate)
