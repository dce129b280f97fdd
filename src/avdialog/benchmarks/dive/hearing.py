"""From recordings of replies, on their inputs' clocks, to timed utterances."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError, MediaError, UnavailableError
from avdialog.base.extras import has_extra, require_extras
from avdialog.base.progress import Advance, progress, say
from avdialog.base.writing import digest
from avdialog.benchmarks.dive.edges import BLIP_MS, speech_in
from avdialog.benchmarks.dive.outcomes import merge_gap
from avdialog.data.items import Item
from avdialog.judging.speech import NONE, Transcriber
from avdialog.media.audio import Sound, load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Samples
from avdialog.models.vad import RATE, Vad
from avdialog.runs.cache import ResponseCache
from avdialog.runs.loop import run_to_end
from avdialog.scoring.timing import Utterance, merged

#: Cache key versions. Raise the first when the same recording would give other times, and the
#: second when the same times would give another clip.
_SPEECH_VERSION, _WORDS_VERSION = 2, 1
# Extra audio for ASR on each side of an utterance, since a VAD clips soft first and last sounds.
_MARGIN_MS = 200
# A fraction of full scale. Channels that differ by less are copies, and a lower peak is silence.
_SILENCE_LEVEL = 0.01


@dataclass(frozen=True)
class Heard:
    """The timed utterances found in recordings, and the VAD and ASR models that found them."""

    #: The outputs for journal records, by item key.
    outputs: Mapping[str, dict[str, Any]]
    conditions: Mapping[str, str]


@dataclass(frozen=True)
class _RecordedReply:
    """One recorded reply, with the spans of speech in it."""

    item: Item
    file: MediaFile
    content: str
    speech: list[Utterance]
    #: Whether it has sound, none of which is speech.
    noise: bool


def hear(recordings: Sequence[tuple[Item, Path]], recogniser: str) -> Heard:
    """Find and transcribe the speech in recordings, which are on their inputs' clocks.

    Every file is read before the first is transcribed, so that a bad one costs nothing.
    """
    transcriber, cache = Transcriber(recogniser), ResponseCache()
    if recogniser.startswith("hf:") and not has_extra("speech"):
        require_extras("Hearing recordings", "torch", "speech")
    vad = Vad(min_speech_s=BLIP_MS / 1000)
    replies = []
    with progress("Finding speech", len(recordings)) as advance:
        for item, path in recordings:
            try:
                replies.append(_find_speech(item, MediaFile(str(path), path), vad, cache))
            except MediaError as error:
                raise InputError(str(error)) from error
            advance(True)
    if noisy := [reply.file.name for reply in replies if reply.noise]:
        say(
            f"warning: recordings with sound but no speech count as silence ({len(noisy)}, "
            f"such as {noisy[0]})."
        )
    if recogniser != NONE:
        run_to_end(_CachedTranscriber(transcriber, cache).fill_in(replies))
    outputs: dict[str, dict[str, Any]] = {}
    for reply in replies:
        utterances = [
            {"start": a / 1000, "end": b / 1000, "text": text} for a, b, text in reply.speech
        ]
        flags = {"untranscribed": True} if utterances and recogniser == NONE else {}
        outputs[reply.item.key] = {"utterances": utterances, **flags}
    return Heard(outputs, {"vad": vad.name.replace(" ", "@"), "recogniser": transcriber.label})


def _find_speech(item: Item, file: MediaFile, vad: Vad, cache: ResponseCache) -> _RecordedReply:
    content = file.content_hash()
    key = digest(["speech", _SPEECH_VERSION, content, vad.name])
    if (found := cache.get(key)) is None:
        [samples] = _load_mono(file).resampled(RATE).samples
        spans = speech_in(samples, vad)
        found = {"spans": [span[:2] for span in spans], "loud": _peak(samples) > _SILENCE_LEVEL}
        cache.put(key, found)
    speech = merged((Utterance(*span) for span in found["spans"]), merge_gap(item.task))
    return _RecordedReply(item, file, content, speech, found["loud"] and not speech)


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
            workers, queue = await self._open(), iter(waiting)
            with progress("Transcribing", len(waiting)) as advance:

                async def work(_: int) -> None:
                    try:
                        for reply in queue:
                            async with self._locks[reply.content]:
                                await self._transcribe(reply, advance)
                    finally:
                        waiting.clear()

                # If one stops, the others finish what they have asked for, which is then kept.
                ends = await asyncio.gather(*map(work, range(workers)), return_exceptions=True)
                if error := next(filter(None, ends), None):
                    raise error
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

    async def _transcribe(self, reply: _RecordedReply, advance: Advance) -> None:
        try:
            sound = await asyncio.to_thread(_load_mono, reply.file)
            for number, utterance in enumerate(reply.speech):
                if self._fill_from_cache(reply, number):
                    continue
                clip = MediaFile(reply.file.name, _clip(sound, reply.speech, number).wav())
                line = await self._transcriber.line(reply.item.key, clip, reply.item.inputs["lang"])
                self._cache.put(self._key(reply, number), {"text": line.output["text"]})
                reply.speech[number] = utterance._replace(text=line.output["text"])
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
        settings = [self._transcriber.identity, reply.item.inputs["lang"]]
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
