"""Cascades: a model combined with a captioner, an ASR model or a TTS voice."""

import asyncio
import json
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.media.decoder import needs_decoder
from avdialog.media.excerpt import locate
from avdialog.media.prepared import prepared_sound, recording_info
from avdialog.models.asr.base import Recogniser
from avdialog.models.base import PICTURES, Attachment, Message, ModelAdapter, Reply, Request
from avdialog.models.http.errors import FilteredError
from avdialog.models.http.throttle import measure_waits
from avdialog.models.settings import CaptionerSettings
from avdialog.models.tts.base import UnspeakableError, Voice
from avdialog.models.tts.text import speakable

_CAPTION_CUT_OFF = "a caption reached its max_tokens, so its end is missing"
CAPTION_EMPTY = "the captioner wrote nothing about a picture"
CAPTION_REFUSED = "the captioner refused a picture, so the cascade gave no reply"

#: The placeholder for a user's turn in which ASR found no speech.
NO_WORDS = "[no speech]"
UNSPOKEN = "its voice could not say a reply, for its language or length, so that has no speech"
_TRANSCRIPTS_KEPT = 256
_MAX_DECODED, _SMALL_BYTES = 8, 2 * 1024**2
_UNJOURNALLED = Request(()).stage


class CaptionRefusedError(Exception):
    """The captioner refused. The cascade stops, or a blind reply would count as a sighted one."""


class Captioner:
    """A vision model that describes images and video for a model that cannot see."""

    def __init__(self, model: ModelAdapter, settings: CaptionerSettings) -> None:
        if not model.takes & PICTURES:
            label = settings.captioner.label
            raise InputError(
                f"{label} takes no images or video, so it cannot be under [see].",
                "name a model that sees.",
            )
        self.model = model
        self._prompt = settings.prompt

    async def caption_messages(
        self, request: Request, captions: list[Reply]
    ) -> tuple[Message, ...]:
        """Return the messages with each picture replaced by a caption, also added to `captions`."""
        messages = []
        for message in request.messages:
            parts: list[str | Attachment] = []
            for part in message.parts:
                if isinstance(part, str) or part.kind not in PICTURES:
                    parts.append(part)
                    continue
                describe = partial(self._describe, part, request.variant)
                captions.append(await request.stage(f"see-{len(captions)}", describe))
                if captions[-1].refused:
                    raise CaptionRefusedError
                parts += _caption_parts(part, captions[-1].text.strip())
            messages.append(replace(message, parts=tuple(parts)))
        return tuple(messages)

    async def _describe(self, picture: Attachment, variant: str) -> Reply:
        muted = replace(picture, sound=False, needs_sound=False)
        reply = await self.model.reply(Request((Message("user", (muted, self._prompt)),), variant))
        if reply.refused:
            return replace(reply, notes=(*reply.notes, CAPTION_REFUSED))
        notes = list(reply.notes)
        if reply.cut_off:
            notes.append(_CAPTION_CUT_OFF)
        if not reply.text.strip():
            notes.append(CAPTION_EMPTY)
        return replace(reply, notes=tuple(notes))


def _caption_parts(picture: Attachment, caption: str) -> Iterator[str | Attachment]:
    what = "The video's picture" if picture.kind == "video" else "An image"
    yield f"\n{what}, as a captioner described it: {json.dumps(caption, ensure_ascii=False)}\n"
    if picture.kind == "video" and picture.sound:
        yield "The video's soundtrack:"
        yield Attachment("audio", picture.file)


class Cascade(ModelAdapter):
    """A pipeline of ASR, captioner, answering model and TTS, of which only the third is required.

    Each caption and transcript is journalled as a stage, and so is a reply that goes on to TTS.
    """

    def __init__(
        self,
        answerer: ModelAdapter,
        recogniser: Recogniser | None,
        voice: Voice | None,
        captioner: Captioner | None = None,
    ) -> None:
        super().__init__(
            answerer.capabilities.in_cascade(
                captioner.model.capabilities if captioner else None,
                recogniser=recogniser is not None,
                voice=voice is not None,
            )
        )
        self._answerer = answerer
        self._recogniser = recogniser
        self._voice = voice
        self.concurrency = answerer.concurrency
        self.endpoint, self.code = answerer.endpoint, answerer.code
        self.cacheable = answerer.cacheable and all(
            stage.cacheable for stage in (recogniser, voice) if stage
        )
        self._captioner = captioner
        self._default_concurrency = answerer.concurrency
        if captioner:
            self.endpoint = self.endpoint or captioner.model.endpoint
            self.code = "+".join(filter(None, (captioner.model.code, self.code))) or None
            self.cacheable = self.cacheable and captioner.model.cacheable
        #: Transcripts by file, since a video often has several questions.
        self._transcripts: dict[Hashable, asyncio.Task[str]] = {}
        self._decode_slots: asyncio.Semaphore | None = None

    @property
    def window(self) -> int:
        self._share_concurrency()
        return self._answerer.window

    async def check(self) -> None:
        if self._captioner:
            await self._captioner.model.check()
        if self._recogniser:
            await self._recogniser.check()
        await self._answerer.check()

    async def reply(self, request: Request) -> Reply:
        self._share_concurrency()
        captions: list[Reply] = []
        heard: list[str] = []
        with measure_waits() as waits:  # those of the recogniser and the voice
            reply = await self._run_stages(request, heard, captions)
        stages = (*captions, reply)
        perceived = {f"hear-{number}": text for number, text in enumerate(heard)}
        perceived |= {f"see-{number}": each.text for number, each in enumerate(captions)}
        waited = waits.seconds + sum(stage.waited for stage in stages)
        reply = replace(reply, waited=waited, perceived=perceived)
        if not captions:
            return reply
        return replace(
            reply,
            usage=_add_caption_usage(reply.usage, captions, request),
            notes=tuple(dict.fromkeys(note for stage in stages for note in stage.notes)),
            ignored=tuple(dict.fromkeys(kind for stage in stages for kind in stage.ignored)),
            captioned_by=captions[-1].answered_by,
        )

    async def _run_stages(self, request: Request, heard: list[str], captions: list[Reply]) -> Reply:
        try:
            # ASR comes first, since it tells a soundtrack from a recording by its video.
            if self._recogniser:
                messages = await self._transcribe_messages(request, self._recogniser, heard)
                request = replace(request, messages=messages)
            if self._captioner:
                messages = await self._captioner.caption_messages(request, captions)
                request = replace(request, messages=messages)
            return await self._answer(request)
        except (CaptionRefusedError, FilteredError):
            return Reply("", refused=True)
        except ItemError as error:
            error.usage = _add_caption_usage(error.usage, captions, request)
            raise

    async def _answer(self, request: Request) -> Reply:
        if not (request.speak and self._voice):
            return await self._answerer.reply(request)

        writing = partial(self._answerer.reply, replace(request, speak=False))
        answer = await request.stage("answer", writing)
        if request.stage is not _UNJOURNALLED:
            answer = replace(answer, usage={})  # the stage's journal record holds it
        if not speakable(answer.text):
            return answer
        try:
            sound = await self._voice.utter(answer.text, lang=request.lang, keep=False)
        except UnspeakableError:
            # This is the system's own fault. A failure would hide the text from every measure.
            return replace(answer, notes=(*answer.notes, UNSPOKEN))
        except ItemError as error:
            error.usage = answer.usage
            raise
        return replace(answer, speech=sound.wav())

    def facts(self) -> dict[str, Any]:
        hear = {"hear": self._recogniser.facts()} if self._recogniser else {}
        speak = {"speak": {"voice": self._voice.name}} if self._voice else {}
        see = {"see": self._captioner.model.facts()} if self._captioner else {}
        return {**see, **hear, "answer": self._answerer.facts(), **speak}

    async def close(self) -> None:
        for task in self._transcripts.values():
            task.cancel()
        caption_model = self._captioner.model if self._captioner else None
        stages = (caption_model, self._recogniser, self._answerer, self._voice)
        await asyncio.gather(*(stage.close() for stage in stages if stage))

    def _share_concurrency(self) -> None:
        self._answerer.concurrency = self.concurrency
        # The answerer's default may be more than a user's own captioner can bear.
        if self._captioner and self.concurrency != self._default_concurrency:
            self._captioner.model.concurrency = self.concurrency
        if self._voice:
            self._voice.concurrency = self.concurrency
        if self._recogniser:
            self._recogniser.concurrency = self.concurrency

    async def _transcribe_messages(
        self, request: Request, recogniser: Recogniser, heard: list[str]
    ) -> tuple[Message, ...]:
        """Return the messages with their audio replaced by transcripts, also added to `heard`."""
        # Only a spoken conversation states its language.
        hear = partial(self._cached_transcript, recogniser, request.lang if request.speak else None)
        messages = []
        for message in request.messages:
            alone = len(message.parts) == 1
            is_user_speech = message.role == "user" and (request.speak or alone)
            parts: list[str | Attachment] = []
            recordings = count()
            for part in message.parts:
                if isinstance(part, str) or part.kind == "image" or not part.sound:
                    parts.append(part)
                    continue
                transcript = await request.stage(f"hear-{len(heard)}", partial(hear, part))
                heard.append(transcript.text)
                if part.kind == "video":
                    parts += [
                        replace(part, sound=False),
                        _quote_transcript("The soundtrack", transcript.text),
                    ]
                elif is_user_speech and await _is_video(part):
                    parts.append(_quote_transcript("The soundtrack", transcript.text))
                elif is_user_speech:
                    words = transcript.text.strip() or NO_WORDS
                    parts.append(words if alone else f"\n{words}\n")
                else:
                    parts.append(
                        _quote_transcript(f"Audio clip {next(recordings)}", transcript.text)
                    )
            messages.append(replace(message, parts=tuple(parts)))
        return tuple(messages)

    async def _cached_transcript(
        self, recogniser: Recogniser, lang: str | None, part: Attachment
    ) -> Reply:
        key = part.kind, lang, (await asyncio.to_thread(locate, part.file)).key
        task = self._transcripts.get(key)
        # A server's failure may be temporary, so it is not cached.
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._transcripts[key] = asyncio.create_task(
                self._transcribe(recogniser, lang, part)
            )
        if len(self._transcripts) > _TRANSCRIPTS_KEPT:
            del self._transcripts[next(iter(self._transcripts))]
        # Others may be waiting for it when this request is cancelled.
        return Reply(await asyncio.shield(task))

    async def _transcribe(self, recogniser: Recogniser, lang: str | None, part: Attachment) -> str:
        # Few at a time, so that waiting items do not each hold their decoded sound. A turn of a
        # conversation is in memory as it is.
        source = part.file.source
        small = part.kind == "audio" and isinstance(source, bytes) and len(source) <= _SMALL_BYTES
        self._decode_slots = self._decode_slots or asyncio.Semaphore(
            min(self.concurrency + 1, _MAX_DECODED)
        )
        async with nullcontext() if small else self._decode_slots:
            load = partial(prepared_sound, part.file, soundtrack=part.kind == "video")
            sound = await asyncio.to_thread(load)
            return "" if sound is None else await recogniser.transcribe(sound, lang)


def _add_caption_usage(
    usage: Mapping[str, float], captions: Sequence[Reply], request: Request
) -> Mapping[str, float]:
    """Add the captions' token usage to `usage`, unless their journal records already hold it."""
    if request.stage is not _UNJOURNALLED:
        return usage
    total = Counter(usage)
    for caption in captions:
        total.update(caption.usage)
    return dict(total)


async def _is_video(recording: Attachment) -> bool:
    """Return whether the audio is a video's soundtrack, and so not the user's own speech."""
    if not needs_decoder(recording.file.name, "audio"):
        return False
    return (await asyncio.to_thread(recording_info, recording.file)).has_video


def _quote_transcript(what: str, transcript: str) -> str:
    if not transcript.strip():
        return f"\n{what} holds no speech.\n"
    words = json.dumps(transcript.strip(), ensure_ascii=False)
    return f"\n{what}, as a speech recogniser heard it: {words}\n"
