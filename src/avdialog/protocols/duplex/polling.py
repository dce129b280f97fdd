"""A turn model in a stream: it is asked on a fixed tick, and is given only the past."""

import asyncio
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from secrets import token_hex
from typing import Any

import numpy as np
from PIL import Image

from avdialog.base.errors import ItemError
from avdialog.media.files import MediaFile
from avdialog.media.images import encode_jpeg
from avdialog.media.seeking import EPSILON
from avdialog.models.silence import SILENT, speech_in
from avdialog.models.turn import Request
from avdialog.protocols import Sitting
from avdialog.protocols.duplex.clocks import ChargedClock, Clock, RealClock
from avdialog.protocols.duplex.playback import Playback
from avdialog.protocols.duplex.prompt import messages_at
from avdialog.protocols.duplex.settings import StreamSettings
from avdialog.protocols.duplex.tape import Tape, Wants
from avdialog.protocols.single_turn import ask, over_replies
from avdialog.runs.jobs import Job
from avdialog.runs.steps import Steps

RATE = 16_000
REFUSED = "the model refused at some ticks"
CUT_OFF = "a reply reached max_tokens"
#: A random reply speaks about once in this many seconds.
_GUESS_EVERY = 5.0


@dataclass(frozen=True)
class Poll:
    """The polling loop of one instance. `request` is the benchmark's, and holds nothing hidden."""

    job: Job
    request: Request
    tape: Tape
    settings: StreamSettings
    #: For a model that takes video but no stills.
    video: MediaFile | None = None

    async def run(self, sitting: Sitting, clock: Clock, playback: Playback) -> None:
        """Prompt the model at each tick at which it is idle, and pass its replies to `playback`."""
        real, charged = isinstance(clock, RealClock), isinstance(clock, ChargedClock)
        steps = Steps(sitting.journal, self.job)
        # A timed attempt's stored replies must not be reused by a later one at zero latency.
        attempt = f"-{token_hex(4)}" if real or charged else ""
        history: list[tuple[float, str]] = []
        for number, time in self._ticks():
            if clock.now() > time + EPSILON:
                continue  # it is still busy with an earlier tick
            name = f"tick-{number}{attempt}" if real else f"tick-{number}"
            if line := steps.stored(name):
                await clock.reach(line.output["at"])
            else:
                request = await asyncio.to_thread(self._request, number, time, history)
                await clock.reach(time)
                if isinstance(clock, RealClock):
                    clock.sent(time)
                stage_name = partial("tick-{}{}-{}".format, number, attempt)
                with clock.computing():
                    line = await ask(
                        self.job, request, sitting, f"tick-{number}", stage_name, timed=True
                    )
                clock.waited(line.output["waited"])
                line = replace(line, output={**line.output, "at": clock.now()})
                if line.output.get("audio") and not line.output["text"].strip():
                    error = ItemError("the model was polled for text, and gave speech alone.")
                    error.usage = line.usage
                    raise error
                if sitting.model.reads_media:
                    steps.keep(name, line)
            playback.facts = over_replies([playback.facts, line.output])
            for note in line.output.get("notes", ()):
                playback.note(note)
            if line.status == "refused":
                playback.note(REFUSED)
            if "cut_off" in line.output:
                playback.note(CUT_OFF)
            if text := speech_in(line.output["text"]):
                playback.write(name, text)
                history.append((line.output["at"], text))
            playback.check()
            clock.check()

    def rehearsal(self) -> Iterator[tuple[Request, str]]:
        """Yield each tick's request with a random reply, for a cost estimate."""
        history: list[tuple[float, str]] = []
        for number, time in self._ticks():
            text = self._guess(number)
            yield self._request(number, time, history), text
            if text != SILENT:
                history.append((time, text))

    def _ticks(self) -> Iterator[tuple[int, float]]:
        tick = self.settings.tick
        count = int(self.tape.end / tick + EPSILON)
        return ((number, round(number * tick, 6)) for number in range(1, count + 1))

    def _request(self, number: int, time: float, history: Sequence[tuple[float, str]]) -> Request:
        instruction = instruction_of(self.request)
        messages = messages_at(time, instruction, self.tape, history, self.settings, self.video)
        return replace(self.request, messages=messages, guess=partial(self._guess, number))

    def _guess(self, number: int) -> str:
        chance = random.Random(f"{self.job.item.key} {self.job.variant} {number}").random()
        speaks = chance < min(0.5, self.settings.tick / _GUESS_EVERY)
        return self.request.guess() if speaks and self.request.guess else SILENT


def instruction_of(request: Request) -> str:
    """Return the text of all of a request's messages."""
    return "\n".join(p for message in request.messages for p in message.parts if isinstance(p, str))


def blank_tape(inputs: Mapping[str, Any], settings: StreamSettings) -> Tape:
    """Return blank media in place of an instance's, for estimates. The low rate saves memory."""
    tape = Tape(inputs["duration"], Wants(True, True, False, 1000, settings.fps, None))
    if inputs.get("audio") or inputs.get("video"):
        tape.record([np.zeros(1, np.float32)])
    if inputs.get("video"):
        tape.film([encode_jpeg(Image.new("RGB", (16, 16)))] * tape.frame_count)
    return tape
