"""One instance of a stream, from its media to its timed utterances."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from avdialog.base.errors import ContextError, InputError, ItemError, MediaError
from avdialog.judging.speech import NONE, Transcriber
from avdialog.models.cached import CachedModel
from avdialog.models.duplex import DuplexModel
from avdialog.models.turn import Request, TurnModel
from avdialog.protocols import Protocol, Rehearsal, Sitting
from avdialog.protocols.duplex import polling, prompt
from avdialog.protocols.duplex.clocks import ChargedClock, Clock, RealClock
from avdialog.protocols.duplex.feeding import stream
from avdialog.protocols.duplex.playback import Playback
from avdialog.protocols.duplex.settings import ClockName, StreamSettings
from avdialog.protocols.duplex.studio import Studio
from avdialog.protocols.duplex.tape import Tape, Wants
from avdialog.protocols.duplex.transcribing import transcribed
from avdialog.runs.flight import paid_request
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line
from avdialog.runs.steps import Steps

#: The step that holds a stream's own result, and each attempt that was thrown away.
STREAM = "stream"
RERUN = "the stream was run again, after a try that failed or that avdialog delayed"
_RETRY_PAUSE = 0.5


@dataclass(frozen=True)
class _StreamSetup:
    """The clock, media format and scheduler with which one model is streamed."""

    #: None for a model that is polled.
    duplex: DuplexModel | None
    clock: ClockName
    wants: Wants
    #: For a polled model that takes video but no stills.
    clips: bool
    studio: Studio


class Duplex(Protocol):
    """The protocol for a live stream, with a duplex model or a polled turn model.

    The output has `utterances`. It may have `audio`, `untranscribed`, `lag` and `tries`, and the
    keys of `PlaybackResult.facts`.
    """

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._transcriber = Transcriber(settings.recogniser)
        self._setup: _StreamSetup | None = None

    def admit(self, model: TurnModel) -> dict[str, str]:
        settings, duplex = self._settings, model.duplex()
        live = duplex is not None and not duplex.virtual
        clock = settings.clock or ("real" if live else "virtual")
        if live and clock != "real":
            raise InputError(
                f"a live model keeps its own time, so it cannot run on clock={clock}.",
                "leave out --set clock.",
            )
        if model.paced and not duplex and clock != "virtual":
            raise InputError(
                f"on clock={clock}, waiting to keep to a rate would count as the model's time.",
                "remove requests_per_minute and tokens_per_minute, or leave out --set clock.",
            )
        takes = duplex.takes - model.dropped if duplex else model.takes
        if not duplex and not model.reads_media:
            takes = frozenset()
        if model.reads_media:
            # So that the run says what was dropped. Frames show a video to a model of stills.
            model.takes = takes | {"video"} if "image" in takes else takes
        hears = "audio" in takes
        reads = model.reads_media and not hears and "audio" not in model.dropped
        if duplex:
            wants = Wants(hears, "video" in takes, reads, duplex.rate, duplex.fps, duplex.max_side)
            conditions = {"trigger": duplex.trigger, "chunk": f"{1000 * settings.chunk:g}ms"}
        else:
            sees = "image" in takes
            wants = Wants(hears, sees, reads, polling.RATE, settings.fps, settings.max_side)
            window = f"{settings.frames}x{settings.max_side}px@{settings.fps:g}fps"
            trigger = f"polled@{settings.tick:g}s,{window},{settings.sound:g}s#{prompt.DIGEST}"
            conditions = {"trigger": trigger}
        # Charged streams go one at a time, so that none waits in a queue or a batch of ours.
        studio = Studio(1 if clock == "charged" else model.concurrency, real=clock == "real")
        clips = not duplex and takes & {"image", "video"} == {"video"}
        self._setup = _StreamSetup(duplex, clock, wants, clips, studio)
        return {"clock": clock, **conditions, **({"speech": "transcript"} if reads else {})}

    async def play(self, job: Job, sitting: Sitting) -> Line:
        setup, steps = self._setup, Steps(sitting.journal, job)
        assert setup is not None, "`admit` comes first"
        if setup.clock != "virtual" and isinstance(sitting.model, CachedModel):
            sitting = replace(sitting, model=sitting.model.uncached)  # a cache takes no time
        output = dict((steps.stored(STREAM) or await self._stream(job, sitting, setup)).output)
        if wordless := output.pop("wordless", None):
            if self._settings.recogniser == NONE:
                output["untranscribed"] = True
            else:
                async with setup.studio.only("transcribing"):
                    sound = sitting.audio.file(output["audio"])
                    output = await transcribed(output, wordless, sound, self._transcriber, steps)
        return Line(job.item.key, output=output)

    def rehearse(self, job: Job, request: Request) -> Rehearsal:
        """Build the requests for a cost estimate, as if the model were polled with blank media."""
        with closing(polling.blank_tape(job.item.inputs, self._settings)) as tape:
            exchanges = list(polling.Poll(job, request, tape, self._settings).rehearsal())
        return Rehearsal(exchanges, usual_line(job))

    async def close(self) -> None:
        if self._setup:
            self._setup.studio.close()
        await self._transcriber.close()

    async def _stream(self, job: Job, sitting: Sitting, setup: _StreamSetup) -> Line:
        inputs, studio, wants = job.item.inputs, setup.studio, setup.wants
        async with AsyncExitStack() as stack:
            tape = stack.enter_context(closing(Tape(inputs["duration"], wants)))
            if setup.clock == "charged":  # even decoding would slow another stream's model
                await stack.enter_async_context(studio.places)
            if wants.hears or wants.sees or wants.reads:
                await studio.work(lambda: tape.load(inputs, sitting.files(job.item)))
            elif setup.clock == "real":
                await studio.work(lambda: None)  # after its imports
            # A polled model's own window says how many requests it can use.
            if setup.clock == "real" or (setup.clock == "virtual" and setup.duplex):
                await stack.enter_async_context(studio.places)
            if setup.clock != "virtual":
                await stack.enter_async_context(studio.only("streaming"))
            for tries in count(1):
                try:
                    return await self._attempt(job, sitting, setup, tape, tries)
                except ItemError as error:
                    permanent = isinstance(error, MediaError | ContextError)
                    if setup.clock != "real" or permanent or tries > self._settings.reruns:
                        raise
                await asyncio.sleep(_RETRY_PAUSE * tries)
        raise AssertionError

    async def _attempt(
        self, job: Job, sitting: Sitting, setup: _StreamSetup, tape: Tape, tries: int
    ) -> Line:
        settings, studio, steps = self._settings, setup.studio, Steps(sitting.journal, job)
        clock = ChargedClock() if setup.clock == "charged" else Clock()
        if setup.clock == "real":
            clock = RealClock(settings.max_lag)
            await studio.stagger()

        @contextmanager
        def running() -> Iterator[None]:
            # A stream that still waits for a session has cost nothing, so a stop need not wait for
            # it. A polled model's requests are each paid for by themselves.
            if setup.duplex:
                paid.enter_context(paid_request())
            lags = clock.receiving if isinstance(clock, RealClock) else None
            with studio.watching(lags) if lags else nullcontext():
                clock.start()
                yield

        request = sitting.request(job)
        with ExitStack() as paid, closing(Playback(clock.now, tape.end)) as playback:
            try:
                if setup.duplex:
                    instruction = polling.instruction_of(request)
                    await stream(
                        setup.duplex, instruction, tape, settings.chunk, clock, playback, running
                    )
                else:
                    videos = sitting.files(job.item).get("video", ()) if setup.clips else ()
                    poll = polling.Poll(job, request, tape, settings, next(iter(videos), None))
                    playback.note(f"the model was polled every {settings.tick:g} s, in text")
                    with running():
                        await poll.run(sitting, clock, playback)
                    clock.check()
                output = await studio.work(partial(_build_output, job, sitting, tape, playback))
            except BaseException as error:
                _discard(steps, playback, error, clock)
                raise
            if isinstance(clock, RealClock):
                output |= {"lag": clock.lag(), "tries": tries}
            if tries > 1:
                output["notes"] = [*output.get("notes", ()), RERUN]
            line = Line(job.item.key, output=output, usage=dict(playback.usage))
            return steps.keep(STREAM, line) if line.usage or "wordless" in output else line


def usual_line(job: Job) -> Line:
    """Return a stand-in record for cost estimates, with a sentence in each slot."""
    starts = (slot["start"] for slot in job.item.hidden.get("slots", ()))
    said = [{"start": start, "end": start, "text": "word " * 12} for start in starts]
    return Line(job.item.key, output={"utterances": said})


def _build_output(job: Job, sitting: Sitting, tape: Tape, playback: Playback) -> dict[str, Any]:
    heard = playback.heard()
    optional = {
        "audio": heard.wav and sitting.audio.save(job, "speech", heard.wav),
        "wordless": heard.wordless,
        "notes": [*tape.notes, *playback.notes],
    }
    stated = {name: value for name, value in optional.items() if value}
    return {"utterances": heard.utterances, **heard.facts, **stated}


def _discard(steps: Steps, playback: Playback, error: BaseException, clock: Clock) -> None:
    """Journal a failed or stopped attempt, with the usage that it was billed for."""
    usage = Counter(playback.usage)
    if isinstance(error, ItemError):
        usage.update(error.usage)
        error.usage = {}
    lag = {"lag": clock.lag()} if isinstance(clock, RealClock) else {}
    if usage or (lag and isinstance(error, ItemError)):
        output = {"error": str(error) if isinstance(error, ItemError) else "stopped", **lag}
        steps.keep(STREAM, Line("", status="failed", output=output, usage=dict(usage)))
