"""The duplex protocol: streams an instance's media to a model, and records timed utterances."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
)
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, cast

from avdialog.base.errors import ContextLengthError, InputError, ItemError, MediaError
from avdialog.base.progress import print_status
from avdialog.data.items import Item
from avdialog.judging.assessor import NONE
from avdialog.judging.speech import Transcriber
from avdialog.models.base import (
    OWN_TRIGGER,
    PICTURES,
    Capabilities,
    ClockName,
    DuplexAdapter,
    DuplexSession,
    MediaKind,
    ModelAdapter,
    Request,
)
from avdialog.models.cache import CachedModel
from avdialog.models.forecast import OpenEndedCost
from avdialog.protocols.base import CostEstimate, Protocol, RunContext, StreamSettings
from avdialog.protocols.duplex import polling
from avdialog.protocols.duplex.clocks import ChargedClock, RealClock, StreamScheduler, VirtualClock
from avdialog.protocols.duplex.cueing import EventScheduler
from avdialog.protocols.duplex.playback import Playback
from avdialog.protocols.duplex.stream_buffer import StreamBuffer, StreamFormat
from avdialog.protocols.duplex.transcripts import transcribe_utterances
from avdialog.runs.journal import PERCEIVED, Job, JobSteps, JournalRecord
from avdialog.runs.requests import Payment, paid_request, unbroken
from avdialog.scoring.cues import EVENT_STARTS

#: A send that is still blocked this long after the end will never return.
_SEND_TIMEOUT = 5.0

#: The step that holds a stream's own result, and each attempt that was thrown away.
_STREAM = "stream"
_RERUN = "the stream was run again, after a try that failed or that avdialog mistimed"
_REAL_TIME = (
    "The streams play in real time. --set clock=virtual is faster, for a model that does all its "
    "work in step with its input."
)
_RETRY_PAUSE = 0.5
_NEXT_RESPONSE = 3


class _CuedTooSoonError(ItemError):
    """An event followed a model's text, and the model then turned out to speak aloud."""


async def _stream_to_model(
    model: DuplexAdapter,
    instruction: str,
    buffer: StreamBuffer,
    chunk: float,
    clock: VirtualClock,
    playback: Playback,
    follow: Callable[[float], None],
    running: Callable[[], AbstractContextManager[None]],
) -> None:
    """Stream the buffered media to a duplex model. `running` is entered while the clock runs."""

    async def send_live(session: DuplexSession, clock: RealClock) -> None:
        for event in buffer.events(chunk, follow, sound_first=True):
            due = max(event.time, chunk)
            if clock.now() < due:
                await clock.reach(due)
            playback.check()
            await session.send(event)
            clock.sent(due)

    async def send_local(session: DuplexSession) -> None:
        # It answers before `send` returns, so a slow one falls behind, by its own fault.
        for event in buffer.events(chunk, follow, sound_first=False):
            if clock.now() > buffer.end:
                return
            await clock.reach(event.time)
            if isinstance(clock, RealClock):
                clock.sent()
            with clock.computing():
                await session.send(event)
            playback.check()

    async with model.session(instruction, playback) as session:
        with running():
            if model.virtual:
                await send_local(session)
            else:
                assert isinstance(clock, RealClock)
                try:
                    await asyncio.wait_for(send_live(session, clock), buffer.end + _SEND_TIMEOUT)
                except TimeoutError:
                    raise ItemError("the server stopped reading the stream.") from None
    if session.answered_by:
        playback.facts["answered_by"] = session.answered_by
    if session.perceived:
        playback.facts[PERCEIVED] = [list(each) for each in session.perceived]
    playback.check()
    clock.check()


@dataclass(frozen=True)
class _StreamSetup:
    """The clock, media format and scheduler with which one model is streamed."""

    #: None for a model that is polled.
    duplex: DuplexAdapter | None
    #: With the media that reach the model in a stream.
    capabilities: Capabilities
    clock: ClockName
    stream_format: StreamFormat
    #: For a polled model that takes video but no stills.
    clips: bool
    scheduler: StreamScheduler


class Duplex(Protocol):
    """The protocol for a live stream, with a duplex model or a polled turn model.

    The output has `utterances`. It may have `audio`, `event_starts`, `untranscribed`, `lag` and
    `tries`, and the keys of `PlaybackResult.facts`.
    """

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._transcriber = Transcriber(settings.recogniser)
        self._setup: _StreamSetup | None = None
        self._clock = settings.clock
        #: Whether the model is known to follow its text with sound.
        self._speaks_aloud = False
        #: What a second of a live model's stream has cost.
        self._costs = OpenEndedCost("model")

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        stated = {"clock": self._settings.clock, "noise": self._settings.background}
        return {name: str(value) for name, value in stated.items() if value}

    def resume(self, conditions: Mapping[str, str]) -> None:
        self._clock = self._clock or cast(ClockName | None, conditions.get("clock"))

    def bind_model(self, model: ModelAdapter, capabilities: Capabilities) -> dict[str, str]:
        settings, duplex = self._settings, model.duplex()
        live = duplex is not None and not duplex.virtual
        clock = self._clock or (duplex.clock if duplex else "virtual")
        if live and clock != "real":
            raise InputError(
                f"a live model keeps its own time, so it cannot run on clock={clock}.",
                "leave out --set clock.",
            )
        makes_requests = duplex is None or duplex.pays_by_request
        if capabilities.rate_limited and makes_requests and clock != "virtual":
            raise InputError(
                f"on clock={clock}, waiting to keep to a rate would count as the model's time.",
                "remove requests_per_minute and tokens_per_minute, or use --set clock=virtual.",
            )
        if not self._clock and clock == "real" and not live:
            print_status(_REAL_TIME)
        takes = duplex.takes - capabilities.dropped if duplex else capabilities.takes
        if not duplex and not capabilities.reads_media:
            takes = frozenset()
        if capabilities.reads_media:
            # Frames show a video to a model of stills.
            sent = takes | PICTURES if "image" in takes else takes
            capabilities = replace(capabilities, takes=sent)
        hears = "audio" in takes
        reads = capabilities.reads_media and not hears and "audio" not in capabilities.dropped
        if duplex:
            stream_format = StreamFormat(
                hears, "video" in takes, reads, duplex.rate, duplex.fps, duplex.max_side
            )
            conditions = self._duplex_conditions(duplex.trigger)
        else:
            sees = "image" in takes
            stream_format = StreamFormat(
                hears, sees, reads, polling.RATE, settings.fps, settings.max_side
            )
            window = f"{settings.frames}x{settings.max_side}px@{settings.fps:g}fps"
            trigger = (
                f"polled@{settings.tick:g}s,{window},{settings.sound:g}s#{polling.PROMPT_DIGEST}"
            )
            conditions = {"trigger": trigger}
        stream_format = replace(stream_format, noise=settings.background)
        # Charged streams go one at a time, so that none waits in a queue or a batch of ours.
        scheduler = StreamScheduler(
            1 if clock == "charged" else model.concurrency, real=clock == "real"
        )
        clips = not duplex and takes & {"image", "video"} == {"video"}
        self._setup = _StreamSetup(duplex, capabilities, clock, stream_format, clips, scheduler)
        return {"clock": clock, **conditions, **({"speech": "transcript"} if reads else {})}

    def loop_conditions(self) -> dict[str, str]:
        return {"clock": self._settings.clock or "virtual", **self._duplex_conditions(OWN_TRIGGER)}

    @property
    def is_timed(self) -> bool:
        return self._setup is not None and self._setup.clock != "virtual"

    def media_sent(self, capabilities: Capabilities) -> frozenset[MediaKind]:
        assert self._setup is not None, "`bind_model` comes first"
        return self._setup.capabilities.takes

    async def run_job(self, job: Job, context: RunContext) -> JournalRecord:
        setup, steps = self._setup, JobSteps(context.journal, job)
        assert setup is not None, "`bind_model` comes first"
        context = replace(context, capabilities=setup.capabilities)
        if setup.clock != "virtual" and isinstance(context.model, CachedModel):
            context = replace(context, model=context.model.uncached)  # a cache takes no time
        output = dict((steps.stored(_STREAM) or await self._stream(job, context, setup)).output)
        if wordless := output.pop("wordless", None):
            if self._settings.recogniser == NONE or not self._settings.needs_words(job.item):
                output["untranscribed"] = True
            else:
                async with setup.scheduler.only("transcribing"):
                    sound = context.audio.file(output["audio"])
                    output = await transcribe_utterances(
                        output, wordless, sound, self._transcriber, steps
                    )
        return JournalRecord(job.item.key, output=output)

    def estimate(self, job: Job, request: Request) -> CostEstimate:
        """Build the requests for a cost estimate, as if the model were polled with blank media."""
        with closing(polling.blank_buffer(job.item.inputs, self._settings)) as buffer:
            poller = polling.Poller(job, request, buffer, self._settings)
            exchanges = list(poller.estimated_exchanges())
        return CostEstimate(exchanges, placeholder_record(job))

    async def close(self) -> None:
        # A result keeps its benchmark, which must not keep the model's weights.
        setup, self._setup = self._setup, None
        if setup:
            setup.scheduler.close()
        await self._transcriber.close()

    def _duplex_conditions(self, trigger: str) -> dict[str, str]:
        if not (self._settings.SIGNS_TRIGGER or trigger.startswith("polled")):
            trigger = OWN_TRIGGER
        return {"trigger": trigger, "chunk": f"{1000 * self._settings.chunk:g}ms"}

    async def _stream(self, job: Job, context: RunContext, setup: _StreamSetup) -> JournalRecord:
        inputs, scheduler, stream_format = job.item.inputs, setup.scheduler, setup.stream_format
        async with AsyncExitStack() as stack:
            buffer = stack.enter_context(closing(StreamBuffer(inputs, stream_format)))
            if setup.clock == "charged":  # even decoding would slow another stream's model
                await stack.enter_async_context(scheduler.slots)
            if stream_format.hears or stream_format.sees or stream_format.reads:
                await scheduler.work(lambda: buffer.load(context.files(job.item), job.item.group))
            elif setup.clock == "real":
                await scheduler.work(lambda: None)  # after its imports
            # A polled model's own window says how many requests it can use.
            if setup.clock == "real" or (setup.clock == "virtual" and setup.duplex):
                await stack.enter_async_context(scheduler.slots)
            if setup.clock != "virtual":
                await stack.enter_async_context(scheduler.only("streaming"))
            for tries in count(1):
                buffer.rewind()
                is_paid = setup.duplex is not None and setup.duplex.is_paid
                payment = Payment(
                    partial(self._costs.quote, scale=buffer.end, timed=False) if is_paid else None
                )
                try:
                    async with payment.reserved():
                        return await self._attempt(job, context, setup, buffer, tries, payment)
                except _CuedTooSoonError:
                    self._speaks_aloud = True
                    continue
                except ItemError as error:
                    permanent = isinstance(error, MediaError | ContextLengthError)
                    if setup.clock != "real" or permanent or tries > self._settings.reruns:
                        raise
                await asyncio.sleep(_RETRY_PAUSE * tries)
        raise AssertionError

    async def _attempt(
        self,
        job: Job,
        context: RunContext,
        setup: _StreamSetup,
        buffer: StreamBuffer,
        tries: int,
        payment: Payment,
    ) -> JournalRecord:
        settings, scheduler, steps = self._settings, setup.scheduler, JobSteps(context.journal, job)
        clock = ChargedClock() if setup.clock == "charged" else VirtualClock()
        if setup.clock == "real":
            clock = RealClock(settings.max_lag)
            await scheduler.stagger()

        @contextmanager
        def running() -> Iterator[None]:
            # A stream that still waits for a session has cost nothing, so a stop need not wait for
            # it. A polled model's requests are each paid for by themselves.
            if setup.duplex and not setup.duplex.pays_by_request:
                paid.enter_context(paid_request())
            elif setup.duplex or setup.clock == "real":  # a later attempt cannot use its requests
                paid.enter_context(unbroken())
            lags = clock.receiving if isinstance(clock, RealClock) else None
            with scheduler.watching(lags) if lags else nullcontext():
                clock.start()
                yield

        request = context.request(job)
        is_real = setup.clock == "real"
        playback = Playback(
            clock.now, buffer.end, is_real_time=is_real, queues_text=settings.QUEUES_TEXT
        )
        events = EventScheduler(buffer, playback, by_text=not self._speaks_aloud)
        with ExitStack() as paid, closing(playback):
            if not (setup.duplex and setup.duplex.pays_by_request):
                playback.on_usage = partial(_pay_for_response, payment, playback)
            try:
                if setup.duplex:
                    instruction = polling.instruction_of(request)
                    await _stream_to_model(
                        setup.duplex,
                        instruction,
                        buffer,
                        settings.chunk,
                        clock,
                        playback,
                        events.follow,
                        running,
                    )
                else:
                    videos = context.files(job.item).get("video", ()) if setup.clips else ()
                    poll = polling.Poller(job, request, buffer, settings, next(iter(videos), None))
                    playback.note(f"the model was polled every {settings.tick:g} s, in text")
                    with running():
                        await poll.run(context, clock, playback, events.follow)
                    clock.check()
                output = await scheduler.work(
                    partial(_build_output, job, context, buffer, playback)
                )
                if events.has_followed_text and "audio" in output:
                    raise _CuedTooSoonError("an event followed text that was then spoken.")
            except BaseException as error:
                _discard(steps, playback, error, clock)
                raise
            if isinstance(clock, RealClock):
                output |= {"lag": clock.lag(), "tries": tries}
            if tries > 1:
                output["notes"] = [*output.get("notes", ()), _RERUN]
            # A server counts only with its responses, and a plug-in cannot count at all.
            if (
                setup.duplex
                and (output["utterances"] or setup.duplex.virtual)
                and not playback.usage
            ):
                payment.bill({})
            self._costs.add(playback.usage["cost"] / buffer.end)
            record = JournalRecord(job.item.key, output=output, usage=dict(playback.usage))
            return steps.keep(_STREAM, record) if record.usage or "wordless" in output else record


def placeholder_record(job: Job) -> JournalRecord:
    """Return a stand-in record for cost estimates, with a sentence in each slot or pause."""
    item = job.item
    starts = [slot["start"] for slot in item.hidden.get("slots", ())]
    if "slots" not in item.hidden:
        starts = [line["end"] for line in item.inputs.get("transcript") or ()]
    utterances = [{"start": start, "end": start, "text": "word " * 12} for start in starts]
    return JournalRecord(job.item.key, output={"utterances": utterances})


def _build_output(
    job: Job, context: RunContext, buffer: StreamBuffer, playback: Playback
) -> dict[str, Any]:
    heard = playback.heard()
    optional = {
        "audio": heard.wav and context.audio.save(job, "speech", heard.wav),
        EVENT_STARTS: buffer.timeline.following(()).starts,
        "wordless": heard.wordless,
        "notes": [*buffer.notes, *playback.notes],
    }
    stated = {name: value for name, value in optional.items() if value}
    return {"utterances": heard.utterances, **heard.facts, **stated}


def _pay_for_response(payment: Payment, playback: Playback, usage: Mapping[str, float]) -> None:
    """Charge a stream's response, and end the stream unless the money covers another."""
    payment.bill(usage)
    # Each response reads the whole stream so far, so the next costs more.
    if not payment.covers(_NEXT_RESPONSE * usage.get("cost", 0)):
        playback.error = playback.error or asyncio.CancelledError()


def _discard(
    steps: JobSteps, playback: Playback, error: BaseException, clock: VirtualClock
) -> None:
    """Journal a failed or stopped attempt, with the usage that it was billed for."""
    usage = Counter(playback.usage)
    if isinstance(error, ItemError):
        usage.update(error.usage)
        error.usage = {}
    lag = {"lag": clock.lag()} if isinstance(clock, RealClock) else {}
    if usage or (lag and isinstance(error, ItemError)):
        output = {"error": str(error) if isinstance(error, ItemError) else "stopped", **lag}
        steps.keep(_STREAM, JournalRecord("", status="failed", output=output, usage=dict(usage)))
