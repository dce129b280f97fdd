"""The turn and duplex adapters of a cascade with `[listen]`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from avdialog.base.errors import InputError
from avdialog.models.asr.base import Recogniser
from avdialog.models.audio.vad import RATE, SileroVad
from avdialog.models.base import SOUND, DuplexAdapter, DuplexSession, ModelAdapter, OutputSink
from avdialog.models.cascade import Captioner, Cascade
from avdialog.models.settings import CascadeSettings, ListenSettings
from avdialog.models.tts.base import Voice
from avdialog.models.voice_agent.session import AgentSession
from avdialog.models.voice_agent.stages import Stages

#: A stream's requests to one server: the next must not queue behind those of dropped answers.
_REQUESTS_A_STREAM = 4


class VoiceAgent(Cascade):
    """A cascade that is a duplex model in a stream, and an ordinary cascade elsewhere."""

    def __init__(
        self,
        settings: CascadeSettings,
        vad: SileroVad,
        answerer: ModelAdapter,
        recogniser: Recogniser,
        voice: Voice,
        captioner: Captioner | None,
    ) -> None:
        super().__init__(answerer, recogniser, voice, captioner)
        assert settings.listen is not None
        self._capabilities = replace(self._capabilities, streams=True)
        lang = getattr(settings.hear, "language", None) or "en"
        self._stages = stages = Stages(vad, recogniser, captioner, answerer, voice, lang)
        viewer = settings.see.captioner if settings.see else settings.answer
        self._duplex = _AgentDuplex(stages, settings.listen, viewer.max_side, self._admit_streams)
        # Streams that shared a stage's cores or threads would add to each other's latency.
        self.concurrency = min(
            1 if stage.is_local else stage.concurrency
            for stage in (recogniser, stages.viewer, answerer, voice)
        )

    def duplex(self) -> DuplexAdapter:
        voice, lang = self._stages.voice, self._stages.lang
        if voice.fluency(lang) is None:
            raise InputError(
                f'the voice {voice.name} does not speak "{lang}", the language of the stream.',
                'set "language" under [hear] to one that it speaks, or use another voice.',
            )
        return self._duplex

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "listen": {"vad": self._stages.vad.name}}

    def _admit_streams(self) -> None:
        """Let the stages take the requests of `concurrency` streams."""
        self._share_concurrency()
        stages, most = self._stages, _REQUESTS_A_STREAM * self.concurrency
        # These two keep to any limit of their own, as a user's model would not.
        stages.recogniser.concurrency = stages.voice.concurrency = most
        for model in (stages.viewer, stages.answerer):
            if model.endpoint:
                model.concurrency = most


class _AgentDuplex(DuplexAdapter):
    """The duplex adapter of a voice agent."""

    rate = RATE
    virtual = pays_by_request = True

    def __init__(
        self,
        stages: Stages,
        settings: ListenSettings,
        max_side: int | None,
        admit_streams: Callable[[], None],
    ) -> None:
        self._stages, self._settings, self._admit_streams = stages, settings, admit_streams
        self.takes = DuplexAdapter.takes if "image" in stages.viewer.takes else SOUND
        self.fps, self.max_side, self.trigger = settings.fps, max_side, settings.trigger
        self._warming, self._is_warm = asyncio.Lock(), False

    @asynccontextmanager
    async def session(self, instruction: str, sink: OutputSink) -> AsyncIterator[DuplexSession]:
        self._admit_streams()
        async with self._warming:
            if not self._is_warm:
                await self._stages.warm_up()
                self._is_warm = True
        session = AgentSession(self._stages, self._settings, instruction, sink)
        try:
            yield session
        except Exception:
            await session.finish()  # a failed attempt's requests are paid for too
            raise
        else:
            await session.finish()
        finally:
            await session.abort()
