"""A voice agent's session: decides when an answer starts, is dropped or is interrupted."""

import asyncio
from collections import deque
from itertools import count

import numpy as np

from avdialog.media.files import MediaFile
from avdialog.media.sound import Samples, Sound, to_float
from avdialog.models.audio.vad import RATE, VadStream
from avdialog.models.base import (
    Attachment,
    AudioChunk,
    DuplexSession,
    OutputSink,
    StreamInput,
    TimedFrame,
)
from avdialog.models.settings import ListenSettings
from avdialog.models.voice_agent.answer import Answer
from avdialog.models.voice_agent.conversation import Conversation
from avdialog.models.voice_agent.stages import Stages
from avdialog.models.voice_agent.turns import TurnDetector, TurnEvent


class AgentSession(DuplexSession):
    """One stream. On the real clock answers are made beside `send`, and otherwise within it."""

    def __init__(
        self, stages: Stages, settings: ListenSettings, instruction: str, sink: OutputSink
    ) -> None:
        self._stages, self._settings, self._sink = stages, settings, sink
        self._vad, self._turns = VadStream(stages.vad), TurnDetector(settings)
        self._conversation = Conversation(instruction)
        self.perceived = self._conversation.perceived
        self._pictures: deque[Attachment] = deque(maxlen=settings.frames)
        self._is_user_talking = False
        #: The sound of the turns that wait for an answer, and of those that `_answer` is for.
        self._unanswered: list[Samples] = []
        self._answering: list[Samples] = []
        #: The answer that is being made, unless it was dropped.
        self._answer: Answer | None = None
        self._names = map(str, count(1))
        self._tasks: dict[asyncio.Task[None], Answer] = {}

    async def send(self, event: StreamInput) -> None:
        if isinstance(event, TimedFrame):
            file = MediaFile(f"frame@{event.time:g}.jpg", event.jpeg)
            self._pictures.append(Attachment("image", file))
        elif isinstance(event, AudioChunk):
            self._collect_finished()
            self._listen(to_float(np.frombuffer(event.pcm, "<i2")))
            if self._unanswered and not (self._is_user_talking or self._is_talking):
                self._start_answer()
                if not self._sink.is_real_time:
                    await self._wait_for_answers()

    async def finish(self) -> None:
        """Drop what is still being made, and wait for the usage or failure of its requests."""
        for answer in self._tasks.values():
            answer.drop()
        await self._wait_for_answers()

    async def abort(self) -> None:
        """Cancel every request."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def _is_talking(self) -> bool:
        """Whether the agent is audible, or between two sentences."""
        return self._sink.queued() > 0 or (self._answer is not None and self._answer.has_begun)

    def _listen(self, samples: Samples) -> None:
        for frame, is_speech in self._vad.feed(samples):
            event = self._turns.step(frame, is_speech=is_speech, agent_talks=self._is_talking)
            if event is TurnEvent.BEGAN:
                self._is_user_talking = True
                self._yield_to_user()
            elif event is TurnEvent.ENDED:
                self._is_user_talking = False
                self._unanswered += self._turns.last_turn

    def _yield_to_user(self) -> None:
        if self._is_talking:
            if not self._settings.barge_in:
                return
            self._conversation.cut(self._sink.interrupt())
        elif self._answer:
            self._unanswered = self._answering  # the user had only paused
        if self._answer:
            self._answer.drop()
            self._answer = None

    def _start_answer(self) -> None:
        self._answering, self._unanswered = self._unanswered, []
        turn = Sound(np.concatenate(self._answering)[None], RATE)
        answer = Answer(next(self._names), self._stages, self._conversation, self._sink)
        self._answer = answer
        self._tasks[asyncio.create_task(answer.run(turn, tuple(self._pictures)))] = answer

    async def _wait_for_answers(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)
        self._collect_finished()

    def _collect_finished(self) -> None:
        for task in [task for task in self._tasks if task.done()]:
            answer = self._tasks.pop(task)
            self.answered_by = answer.answered_by or self.answered_by
            if answer is self._answer:
                self._answer = None
            # A request that the cost limit stopped raises here, or it would pass for silence.
            task.result()
