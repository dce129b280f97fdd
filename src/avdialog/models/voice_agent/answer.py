"""One answer of a voice agent: ASR, the LLM, then TTS a sentence at a time."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from avdialog.base.errors import ItemError
from avdialog.media.sound import Sound, to_pcm16
from avdialog.models.base import Attachment, Message, OutputSink, Reply, Request
from avdialog.models.cascade import UNSPOKEN, CaptionRefusedError
from avdialog.models.http.errors import FilteredError
from avdialog.models.http.throttle import measure_waits
from avdialog.models.silent_token import strip_silent_token
from avdialog.models.tts.base import UnspeakableError
from avdialog.models.tts.text import speakable
from avdialog.models.voice_agent.conversation import Conversation, Exchange, SpokenSentence
from avdialog.models.voice_agent.sentences import SentenceSplitter
from avdialog.models.voice_agent.stages import Stages

Result = TypeVar("Result")

REFUSED = "the model refused a turn"
CUT_OFF = "an answer reached max_tokens"
WAITED = "a stage waited for a retry or a rate limit, which a timed clock counts as its own time"
#: Preparing a request takes less than this many seconds.
_LONG_WAIT = 0.1
#: How recognisers write a sound that is no speech: "[Music]", "(coughs)", "*sighs*".
_SOUND_TAG = re.compile(r"\[[^\]]*\]|\([^)]*\)|\*[^*]*\*")


class _DroppedError(Exception):
    """The answer is no longer wanted."""


class Answer:
    """The work on one turn of the user's, which `drop` may end at any point.

    Dropping cancels a local stage. Any other is left to finish its request, since only the response
    tells what was paid for, and a user's thread cannot be stopped.
    """

    def __init__(
        self, name: str, stages: Stages, conversation: Conversation, sink: OutputSink
    ) -> None:
        self._name, self._stages, self._conversation, self._sink = name, stages, conversation, sink
        self._local_work: set[asyncio.Future[Any]] = set()
        self._splitter = SentenceSplitter()
        #: The sentences that wait for the voice, and then None.
        self._unspoken: asyncio.Queue[str | None] = asyncio.Queue()
        self._is_dropped = False
        #: Whether any of it has gone to the sink.
        self.has_begun = False
        self.answered_by = ""

    def drop(self) -> None:
        """Say no more of it, and start no further request."""
        self._is_dropped = True
        for work in self._local_work:
            work.cancel()

    async def run(self, turn: Sound, pictures: Sequence[Attachment]) -> None:
        """Answer the turn. A stage's failure goes to the sink."""
        with self._reporting():
            recogniser = self._stages.recogniser
            question = await self._call(recogniser.is_local, lambda: recogniser.transcribe(turn))
            if not any(map(str.isalnum, _SOUND_TAG.sub("", question))):
                return
            exchange = Exchange(question.strip())
            self._conversation.perceived.append(("hear", exchange.question))
            messages = self._conversation.messages(exchange.question, pictures)
            await _all_finished(self._write(messages), self._speak(exchange))
            if not (self.has_begun or self._is_dropped):
                self._conversation.exchanges.append(exchange)

    async def _write(self, messages: tuple[Message, ...]) -> None:
        try:
            with self._reporting():
                if captioner := self._stages.captioner:
                    request = Request(messages, stage=self._caption)
                    captions: list[Reply] = []
                    messages = await captioner.caption_messages(request, captions)
                    self._conversation.perceived += [("see", each.text) for each in captions]
                reply = await self._ask(messages)
                if reply.refused or reply.cut_off:
                    self._sink.note(REFUSED if reply.refused else CUT_OFF)
                self._queue_sentences(reply, is_whole=True)
        finally:
            self._unspoken.put_nowait(None)

    async def _caption(self, name: str, describe: Callable[[], Awaitable[Reply]]) -> Reply:
        return await self._call(self._stages.viewer.is_local, lambda: self._counted(describe()))

    async def _ask(self, messages: tuple[Message, ...]) -> Reply:
        loop, answerer, so_far = asyncio.get_running_loop(), self._stages.answerer, Reply("")

        def on_partial(reply: Reply) -> None:
            nonlocal so_far
            so_far = reply
            loop.call_soon_threadsafe(self._queue_sentences, reply)

        async def ask() -> Reply:
            request = Request(messages, lang=self._stages.lang, on_partial=on_partial)
            try:
                reply = await self._counted(answerer.reply(request))
            except asyncio.CancelledError:
                self._count(so_far)
                raise
            self.answered_by = reply.answered_by
            return reply

        return await self._call(answerer.is_local, ask)

    def _queue_sentences(self, reply: Reply, is_whole: bool = False) -> None:
        for sentence in self._splitter.take(strip_silent_token(reply.text), is_whole=is_whole):
            if speakable(sentence):
                self._unspoken.put_nowait(sentence)

    async def _speak(self, exchange: Exchange) -> None:
        with self._reporting():
            while (sentence := await self._unspoken.get()) is not None:
                if (sound := await self._synthesise(sentence)) is None:
                    continue
                if not self.has_begun:
                    self.has_begun = True
                    self._conversation.exchanges.append(exchange)
                # A response for each sentence, so that a cut keeps just the words that were heard.
                response = f"{self._name}.{len(exchange.sentences)}"
                exchange.sentences.append(SpokenSentence(response, sentence, sound.duration))
                self._sink.play(response, to_pcm16(sound.mono().samples), sound.rate)
                self._sink.caption(response, speakable(sentence))

    async def _synthesise(self, sentence: str) -> Sound | None:
        voice, lang = self._stages.voice, self._stages.lang
        try:
            return await self._call(
                voice.is_local, lambda: voice.utter(sentence, lang=lang, reuse=False)
            )
        except UnspeakableError:
            self._sink.note(UNSPOKEN)  # the system's own fault, as in a dialogue
            return None

    async def _call(
        self, is_local: bool, request: Callable[[], Coroutine[Any, Any, Result]]
    ) -> Result:
        """Make a stage's request. Raise `_DroppedError` if the answer is dropped by its end."""
        self._check_wanted()
        with measure_waits() as waits:
            work = asyncio.create_task(request())
        if is_local:
            self._local_work.add(work)
        try:
            result = await work
        except asyncio.CancelledError:
            # Any other cancellation stops the run.
            if is_local and not _is_being_cancelled():
                self._check_wanted()
            raise
        finally:
            self._local_work.discard(work)
        if waits.seconds + getattr(result, "waited", 0) > _LONG_WAIT:
            self._sink.note(WAITED)
        self._check_wanted()
        return result

    def _check_wanted(self) -> None:
        if self._is_dropped:
            raise _DroppedError

    async def _counted(self, replying: Awaitable[Reply]) -> Reply:
        self._count(reply := await replying)
        return reply

    def _count(self, reply: Reply) -> None:
        if reply.usage:
            self._sink.used(reply.usage)
        for note in reply.notes:
            self._sink.note(note)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """End the block at a drop, a refusal or a failure, and tell the sink of the last two."""
        try:
            yield
        except _DroppedError:
            pass
        except (CaptionRefusedError, FilteredError):
            self._sink.note(REFUSED)
        except Exception as error:
            if isinstance(error, ItemError) and error.usage:
                self._sink.used(error.usage)
                error.usage = {}
            self._sink.fail(error)
            self.drop()


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def _all_finished(*works: Coroutine[Any, Any, None]) -> None:
    """Run these side by side. If one is stopped, the others' paid requests still finish."""
    for outcome in await asyncio.gather(*works, return_exceptions=True):
        if outcome is not None:
            raise outcome
