"""Polling of a turn model in a stream: it is prompted at a fixed tick, with past media only."""

import asyncio
import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, takewhile
from secrets import token_hex
from typing import Any

from PIL import Image

from avdialog.base.errors import ItemError
from avdialog.base.writers import digest
from avdialog.media.excerpt import excerpt
from avdialog.media.files import MediaFile
from avdialog.media.images import encode_jpeg
from avdialog.media.sound import pcm_wav
from avdialog.media.store import Part
from avdialog.media.video_track import EPSILON
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.silent_token import SILENT_TOKEN, strip_silent_token
from avdialog.protocols.base import RunContext, StreamSettings
from avdialog.protocols.duplex.clocks import ChargedClock, RealClock, VirtualClock
from avdialog.protocols.duplex.playback import Playback
from avdialog.protocols.duplex.stream_buffer import StreamBuffer, StreamFormat
from avdialog.protocols.single_turn import merge_reply_metadata, request_reply
from avdialog.runs.journal import Job, JobSteps

_HISTORY_LENGTH, _HISTORY_CHARACTERS = 40, 400
_TEMPLATES = {
    "rules": (
        "{instruction}\n\nYou are in a live stream. Every {tick:g} s you are given what has "
        "happened so far, and decide whether to speak. What you write is said aloud at once."
    ),
    "frame": "Frame at {time:.1f} s:",
    "video": "The picture from {start:.1f} s to {end:.1f} s:",
    "sound": "The sound from {start:.1f} s until now:",
    "words": "What has been said aloud, up to {time:.1f} s: {text}",
    "said": "At {time:.1f} s you said: {text}",
    "ask": (
        "It is now {time:.1f} s. If this is the moment to speak, write only what you say, "
        f"briefly, and do not repeat yourself. Otherwise write only {SILENT_TOKEN}"
    ),
}
PROMPT_DIGEST = digest([_TEMPLATES, _HISTORY_LENGTH, _HISTORY_CHARACTERS])[:8]

RATE = 16_000
_REFUSED = "the model refused at some ticks"
CUT_OFF = "a reply reached max_tokens"
#: A random reply speaks about once in this many seconds.
_GUESS_EVERY = 5.0


def _messages_at(
    time: float,
    instruction: str,
    buffer: StreamBuffer,
    history: Sequence[tuple[float, str]],
    settings: StreamSettings,
    video: MediaFile | None = None,
) -> tuple[Message, ...]:
    """Build the prompt for a tick, from nothing later than `time`.

    `video` is given for a model that takes video but no images.
    """

    def parts() -> Iterator[str | Attachment]:
        for frame in buffer.frames_until(time, settings.frames):
            yield _prompt_line("frame", time=frame.time)
            yield Attachment("image", MediaFile(f"frame@{frame.time:g}.jpg", frame.jpeg))
        if video:
            end = min(time, buffer.duration)
            start = max(0, end - settings.frames / settings.fps)
            yield _prompt_line("video", start=start, end=end)
            clip = excerpt(
                video, buffer.timeline.media_spans(start, end), max_side=settings.max_side
            )
            yield Attachment("video", clip, sound=False)
        start = max(0, time - settings.sound)
        if buffer.has_sound:
            wav = pcm_wav(buffer.pcm(start, time), buffer.stream_format.rate)
            yield _prompt_line("sound", start=start)
            yield Attachment("audio", MediaFile(f"sound@{start:g}-{time:g}.wav", wav))
        if words := buffer.words_between(start, time):
            text = _quote("".join(word.text for word in words))
            yield _prompt_line("words", time=words[-1].time, text=text)
        for when, text in history[-_HISTORY_LENGTH:]:
            yield _prompt_line("said", time=when, text=_quote(text[:_HISTORY_CHARACTERS]))
        yield _prompt_line("ask", time=time).rstrip()

    rules = _TEMPLATES["rules"].format(instruction=instruction, tick=settings.tick)
    return Message("system", (rules,)), Message("user", tuple(parts()))


def _prompt_line(name: str, **values: object) -> str:
    return f"{_TEMPLATES[name].format(**values)}\n"


def _quote(text: str) -> str:
    return json.dumps(text.strip(), ensure_ascii=False)


@dataclass(frozen=True)
class Poller:
    """The polling loop of one instance. `request` is the benchmark's, and holds nothing hidden."""

    job: Job
    request: Request
    buffer: StreamBuffer
    settings: StreamSettings
    #: For a model that takes video but no stills.
    video: MediaFile | None = None

    async def run(
        self,
        context: RunContext,
        clock: VirtualClock,
        playback: Playback,
        follow: Callable[[float], None],
    ) -> None:
        """Prompt the model at each tick at which it is idle, and pass its replies to `playback`."""
        real, charged = isinstance(clock, RealClock), isinstance(clock, ChargedClock)
        steps = JobSteps(context.journal, self.job)
        # A timed attempt's stored replies must not be reused by a later one at zero latency.
        attempt = f"-{token_hex(4)}" if real or charged else ""
        history: list[tuple[float, str]] = []
        for number, time in self._ticks():
            follow(time)
            if clock.now() > time + EPSILON or time > self.buffer.end + EPSILON:
                continue  # it is still busy with an earlier tick, or the stream is now over
            name = f"tick-{number}{attempt}" if real else f"tick-{number}"
            if record := steps.stored(name):
                await clock.reach(record.output["at"])
            else:
                request = await asyncio.to_thread(self._request, number, time, history)
                await clock.reach(time)
                if isinstance(clock, RealClock):
                    clock.sent(time)
                stage_name = partial("tick-{}{}-{}".format, number, attempt)
                with clock.computing():
                    record = await request_reply(
                        self.job, request, context, f"tick-{number}", stage_name, timed=True
                    )
                clock.waited(record.output["waited"])
                record = replace(record, output={**record.output, "at": clock.now()})
                if record.output.get("audio") and not record.output["text"].strip():
                    error = ItemError("the model was polled for text, and gave speech alone.")
                    error.usage = record.usage
                    raise error
                if context.capabilities.reads_media:
                    steps.keep(name, record)
            playback.facts = merge_reply_metadata([playback.facts, record.output])
            for note in record.output.get("notes", ()):
                playback.note(note)
            if record.status == "refused":
                playback.note(_REFUSED)
            if "cut_off" in record.output:
                playback.note(CUT_OFF)
            if text := strip_silent_token(record.output["text"]):
                playback.write(name, text)
                history.append((record.output["at"], text))
            playback.check()
            clock.check()

    def estimated_exchanges(self) -> Iterator[tuple[Request, str]]:
        """Yield each tick's request with a random reply, for a cost estimate."""
        history: list[tuple[float, str]] = []
        for number, time in self._ticks():
            text = self._guess(number)
            yield self._request(number, time, history), text
            if text != SILENT_TOKEN:
                history.append((time, text))

    def _ticks(self) -> Iterator[tuple[int, float]]:
        tick = self.settings.tick
        # The end comes sooner with each cued event.
        numbers = takewhile(lambda number: number <= self.buffer.end / tick + EPSILON, count(1))
        return ((number, round(number * tick, 6)) for number in numbers)

    def _request(self, number: int, time: float, history: Sequence[tuple[float, str]]) -> Request:
        instruction = instruction_of(self.request)
        messages = _messages_at(time, instruction, self.buffer, history, self.settings, self.video)
        return replace(self.request, messages=messages, guess=partial(self._guess, number))

    def _guess(self, number: int) -> str:
        chance = random.Random(f"{self.job.item.key} {self.job.variant} {number}").random()
        speaks = chance < min(0.5, self.settings.tick / _GUESS_EVERY)
        return self.request.guess() if speaks and self.request.guess else SILENT_TOKEN


def instruction_of(request: Request) -> str:
    """Return the text of all of a request's messages."""
    return "\n".join(p for message in request.messages for p in message.parts if isinstance(p, str))


def blank_buffer(inputs: Mapping[str, Any], settings: StreamSettings) -> StreamBuffer:
    """Return blank media in place of an instance's, for estimates. The low rate saves memory."""
    buffer = StreamBuffer(inputs, StreamFormat(True, True, False, 1000, settings.fps, None))
    if inputs.get("audio") or inputs.get("video"):
        buffer.sound = Part.of(b"")
    if inputs.get("video"):
        buffer.frames = [Part.of(encode_jpeg(Image.new("RGB", (16, 16))))] * len(buffer.frame_times)
    return buffer
