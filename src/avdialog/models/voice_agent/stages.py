"""The stages of a voice agent, and their warm-up."""

import asyncio
from dataclasses import dataclass

import numpy as np
from PIL import Image

from avdialog.media.files import MediaFile
from avdialog.media.images import encode_jpeg
from avdialog.media.sound import Sound
from avdialog.models.asr.base import Recogniser
from avdialog.models.audio.vad import RATE, SileroVad, VadStream
from avdialog.models.base import Attachment, Message, ModelAdapter, Reply, Request
from avdialog.models.cascade import Captioner
from avdialog.models.tts.base import Voice

#: The first token reads the prompt, and the second is made as all later ones are.
_WARM_TOKENS = 2


@dataclass(frozen=True)
class Stages:
    """The models that all of an agent's streams share."""

    vad: SileroVad
    recogniser: Recogniser
    captioner: Captioner | None
    answerer: ModelAdapter
    voice: Voice
    #: The language that the voice speaks.
    lang: str

    @property
    def viewer(self) -> ModelAdapter:
        """The model that gets the frames, if it takes images."""
        return self.captioner.model if self.captioner else self.answerer

    async def warm_up(self) -> None:
        """Run each local stage once, since a first call is slow. No other is asked, or paid."""
        noise = np.random.default_rng(0).normal(0, 0.1, (1, RATE // 2)).astype(np.float32)
        # Resampling imports SciPy, which would hold up a running stream.
        sound = await asyncio.to_thread(Sound(noise, RATE // 2).resampled, RATE)
        list(VadStream(self.vad).feed(sound.samples[0]))
        if self.recogniser.is_local:
            await self.recogniser.transcribe(sound)
        if self.voice.is_local:
            await self.voice.utter("1 2 3", lang=self.lang, reuse=False)
        if self.viewer.is_local and "image" in self.viewer.takes:
            frame = MediaFile("blank.jpg", encode_jpeg(Image.new("RGB", (64, 64))))
            await _begin_reply(self.viewer, Attachment("image", frame), "Describe this.")
        if self.answerer.is_local:
            await _begin_reply(self.answerer, "Count to ten.")


async def _begin_reply(model: ModelAdapter, *parts: str | Attachment) -> None:
    """Have a local model write the first tokens of a reply."""
    loop, enough = asyncio.get_running_loop(), asyncio.Event()

    def on_partial(reply: Reply) -> None:
        if reply.usage["output_tokens"] >= _WARM_TOKENS:
            loop.call_soon_threadsafe(enough.set)

    request = Request((Message("user", parts),), on_partial=on_partial)
    writing = asyncio.create_task(model.reply(request))
    writing.add_done_callback(lambda _: enough.set())
    try:
        await enough.wait()
    finally:
        writing.cancel()
    await asyncio.wait([writing])
    if not writing.cancelled():
        writing.result()
