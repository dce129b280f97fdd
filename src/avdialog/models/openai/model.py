"""The `openai:` turn model, with each server's request format and fixes for rejected requests."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from avdialog.base.errors import MediaError
from avdialog.base.mappings import merge_nested, without_none
from avdialog.media.sound import pcm_wav
from avdialog.models import inputs
from avdialog.models.base import Attachment, Message, Reply, Request
from avdialog.models.http.body import (
    JPEG,
    MP4,
    WAV,
    MediaBlob,
    RequestBody,
)
from avdialog.models.http.media_encoder import ContentPiece, EncodedVideo, MediaEncoder
from avdialog.models.http.model import RemoteModel, RequestFix, RequestFixer, output_limit
from avdialog.models.http.server import ApiRoute
from avdialog.models.openai.response import (
    PCM_RATE,
    SpeechOptions,
    read_reply,
    read_stream,
    read_usage,
)
from avdialog.models.settings import OpenAISettings
from avdialog.models.video_input import sampling_notes

Part = dict[str, Any]

#: DashScope's size limit for each piece of media, as base64.
DASHSCOPE_BYTES = 10_000_000
SEPARATE_SOUNDTRACK = (
    "vLLM cannot mix soundtracks with other sound or silent videos, so they went apart"
)
ONE_RATE = "vLLM takes one frame rate a request, so videos of unequal rates were given the mean"

SILENCE_ADDED = "the model refuses a request with no sound in or out, so 0.5 s of silence was added"
_SILENCE = MediaBlob.of(pcm_wav(bytes(16_000), 16_000))

#: The `voice` that asks for speech and leaves the choice to the server.
_ANY_VOICE = "default"
#: The size limit of a response with speech: over an hour at 24 kHz.
MAX_SPOKEN_BYTES = 256 * 1024**2
_PATH = "chat/completions"


class OpenAIModel(RemoteModel):
    """A model served by an OpenAI-compatible chat completions API."""

    HOME = "https://api.openai.com/v1"
    URL_VARIABLE = "OPENAI_BASE_URL"
    KEY_VARIABLE = "OPENAI_API_KEY"

    def __init__(self, settings: OpenAISettings) -> None:
        super().__init__(settings)
        self._openai_settings = settings
        self.route = ApiRoute(_PATH, settings.target)
        self._fixer = RequestFixer(_REQUEST_FIXES)
        # vllm-omni adds no system prompt. DashScope's models are left as it serves them.
        hosted = settings.video.startswith("dashscope")
        self._needs_prompt = inputs.needs_prompt(settings.target) and not hosted
        # OpenAI's reasoning models reject the older name, and some other servers the newer.
        limit = "max_completion_tokens" if self.at_home else "max_tokens"
        chosen: dict[str, Any] = {limit: settings.max_tokens, "temperature": settings.temperature}
        if settings.stream:
            chosen |= {"stream": True, "stream_options": {"include_usage": True}}
        fields = without_none(model=settings.target, **chosen)
        self._fields = merge_nested(fields, settings.extra)
        if self.capabilities.speaks:
            self.http.max_response_bytes = MAX_SPOKEN_BYTES
        # An `[extra]` that keeps other requests to text must not silence these.
        self._fields_with_speech = merge_nested(fields | _speech_fields(settings), settings.extra)
        self._fields_with_speech["modalities"] = ["text", "audio"]
        self.structured &= "response_format" not in settings.extra

    def body(self, request: Request) -> RequestBody:
        speaks = request.speak and self.capabilities.speaks
        fields = self._fields_with_speech if speaks else self._fields
        if request.schema is not None and self.structured:
            schema = {"name": "reply", "strict": True, "schema": dict(request.schema)}
            fields = fields | {"response_format": {"type": "json_schema", "json_schema": schema}}
        messages: Sequence[Message] = request.messages
        notes: tuple[str, ...] = ()
        if speaks and self._needs_prompt:
            messages, notes = inputs.with_system_prompt(messages, "\n\n")
        body = _ChatRequestBuilder(messages, self._openai_settings, self.media).body(fields)
        body.speaks, body.notes = speaks, (*body.notes, *notes)
        return body

    async def send(self, body: RequestBody) -> Reply:
        options = SpeechOptions(body.speaks, PCM_RATE if self._sends_raw_pcm(body) else None)
        read = read_stream if self._openai_settings.stream else read_reply
        reader = partial(read, reported=self.http.reported, options=options)
        return await self._fixer.send(body, partial(self.post, _PATH, read=reader))

    def max_tokens(self, body: RequestBody) -> int | None:
        # `[extra]` may set either name, and ask for several replies.
        limits = (body.fields.get(name) for name in ("max_tokens", "max_completion_tokens"))
        return output_limit(limits, body.fields.get("n"))

    def parse_usage(self, raw: bytes) -> dict[str, float]:
        return read_usage(raw)

    def _sends_raw_pcm(self, body: RequestBody) -> bool:
        """Return whether speech may come as raw PCM. DashScope's does, though called "wav"."""
        audio = body.fields.get("audio")
        asked = audio.get("format") if isinstance(audio, dict) else None
        settings = self._openai_settings
        if settings.stream and (not asked or settings.video.startswith("dashscope")):
            return asked in (None, "wav", "pcm", "pcm16")
        return asked in ("pcm", "pcm16")


def _speech_fields(settings: OpenAISettings) -> dict[str, Any]:
    """Return the request fields that ask for speech."""
    vllm = settings.video.startswith("vllm")
    # OpenAI streams nothing else. vllm-omni's WAV chunks state their rate, which varies by model.
    raw_pcm = settings.stream and not (vllm or settings.video.startswith("dashscope"))
    named = {} if settings.voice == _ANY_VOICE else {"voice": settings.voice}
    # vllm-omni reads the voice only from the top level.
    return {"audio": {**named, "format": "pcm16" if raw_pcm else "wav"}, **(named if vllm else {})}


class _ChatRequestBuilder:
    """Builds the body of one chat completion request."""

    def __init__(
        self, messages: Sequence[Message], settings: OpenAISettings, media: MediaEncoder
    ) -> None:
        self._messages = messages
        self._settings = settings
        self._media = media
        self._vllm = settings.video.startswith("vllm")
        self._dashscope = settings.video.startswith("dashscope")
        self._audio_in_video = settings.soundtrack == "in_video"
        self._texts: list[str] = []
        self._notes: list[str] = []
        #: The videos that go to vLLM: the frames a second of each list, and each file.
        self._list_rates: list[float] = []
        self._files: list[EncodedVideo] = []
        if self._vllm and self._audio_in_video:
            self._audio_in_video = self._all_audio_is_in_videos()

    def body(self, fields: dict[str, Any]) -> RequestBody:
        """Return a body with `fields`, the server convention's own fields, and the messages."""
        messages = [{"role": each.role, "content": self._content(each)} for each in self._messages]
        if self._vllm or self._dashscope:
            # Omni models would otherwise speak their reply as well.
            fields = merge_nested({"modalities": ["text"], **self._vllm_fields()}, fields)
        notes = tuple(dict.fromkeys(self._notes))
        return RequestBody({**fields, "messages": messages}, self._texts, notes)

    def _all_audio_is_in_videos(self) -> bool:
        """Return whether every audio input is a video's soundtrack, and every video has one.

        vLLM's flag covers a whole request, and pairs its audio inputs with its videos in order.
        """
        parts = [p for each in self._messages for p in each.parts if isinstance(p, Attachment)]
        paired = [p.kind == "video" and p.sound for p in parts if p.kind != "image"]
        if any(paired) and not all(paired):
            self._notes.append(SEPARATE_SOUNDTRACK)
        return all(paired)

    def _vllm_fields(self) -> dict[str, Any]:
        loader_fps = self._loader_fps()
        rates = self._list_rates or [self._file_rate(video, loader_fps) for video in self._files]
        if not rates:
            return {}
        fps = round(sum(rates) / len(rates), 6)
        if max(rates) > 1.05 * min(rates):
            self._notes.append(ONE_RATE)
        # By default, the loader keeps 32 frames and reads a list as one frame per second.
        loader: dict[str, float] = {"num_frames": self._settings.frame_limit}
        if self._settings.video == "vllm_frames":
            loader["fps"] = fps
        elif loader_fps:
            loader["fps"] = loader_fps
        return {
            "media_io_kwargs": {"video": loader},
            # Qwen's omni processors time frames by this argument, and not by the loader's rate.
            "mm_processor_kwargs": {"use_audio_in_video": self._audio_in_video, "fps": fps},
        }

    def _content(self, message: Message) -> str | list[Part]:
        texts = [part for part in message.parts if isinstance(part, str)]
        if len(texts) == len(message.parts):
            # Text-only servers take a string and no list.
            self._texts.append("".join(texts))
            return self._texts[-1]
        return [each for part in message.parts for each in self._parts(part)]

    def _parts(self, part: str | Attachment) -> Iterator[Part]:
        if isinstance(part, str):
            yield self._part(part, "")
            return
        if part.kind != "video" or self._settings.video == "frames":
            pieces = self._media.pieces(part, self._notes)
        elif self._settings.video.endswith("frames"):
            yield self._frame_list(part)
            pieces = self._media.soundtrack_pieces(part)
        else:
            yield self._file(part)
            pieces = iter(()) if self._audio_in_video else self._media.soundtrack_pieces(part)
        yield from (self._part(piece, part.file.name) for piece in pieces)

    def _part(self, piece: ContentPiece, name: str) -> Part:
        if isinstance(piece, str):
            self._texts.append(piece)
            return {"type": "text", "text": piece}
        mime, blob = piece
        if mime != WAV:
            return {"type": "image_url", "image_url": {"url": self._uri(mime, blob, name)}}
        data = self._uri("", blob, name) if self._dashscope else blob
        return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}

    def _file(self, part: Attachment) -> Part:
        video = self._media.video(part.file, sound=part.sound and self._audio_in_video)
        blob = self._sampled_by_vllm(video) if self._vllm else video.file
        if self._settings.video == "input_video":
            return {"type": "input_video", "input_video": {"data": blob}}
        url = self._uri("" if self._dashscope else MP4, blob, part.file.name)
        return {"type": "video_url", "video_url": {"url": url}}

    def _sampled_by_vllm(self, video: EncodedVideo) -> MediaBlob:
        """Record a file whose frames vLLM chooses, and return it with their rate, if one is set."""
        self._files.append(video)
        fps = self._settings.sampling_fps
        capped = bool(fps and _frames_taken(video, fps) > self._settings.frame_limit)
        self._notes += sampling_notes(self._settings, capped=capped)
        return replace(video.file, fps=self._file_rate(video, fps)) if fps else video.file

    def _file_rate(self, video: EncodedVideo, fps: float | None) -> float:
        """Return the frames a second that the model sees of a file, given the loader's `fps`."""
        return min(_frames_taken(video, fps), self._settings.frame_limit) / video.file.video_seconds

    def _loader_fps(self) -> float | None:
        """Return `fps`, lowered until the longest file keeps to the cap.

        The loaders for Qwen's video processors ignore `num_frames`, so it cannot be the cap alone.
        """
        if not (self._files and (fps := self._settings.sampling_fps)):
            return None
        longest = max(video.file.video_seconds for video in self._files)
        # The half frame is lost when the loader rounds down.
        return round(min(fps, (self._settings.frame_limit + 0.5) / longest), 6)

    def _frame_list(self, part: Attachment) -> Part:
        frames = self._media.frames(part.file, self._notes)
        if self._dashscope:
            urls = [self._uri(JPEG, image, part.file.name) for image in frames.images]
            # It refuses a list of one, and a frame shown twice is the same still.
            return {"type": "video", "video": urls * 2 if len(urls) == 1 else urls}
        self._list_rates.append(frames.rate)
        url = self._uri("video/jpeg", MediaBlob.listed(frames.images), part.file.name)
        return {"type": "video_url", "video_url": {"url": url}}

    def _uri(self, mime: str, blob: MediaBlob, name: str) -> MediaBlob:
        if self._dashscope and len(blob.base64) >= DASHSCOPE_BYTES:
            raise MediaError(
                f"{name}: its {len(blob.base64):,} bytes of base64 are past DashScope's limit of "
                "10 MB. Make it smaller with max_side, or with sample_rate and mono."
            )
        return blob.after(f"data:{mime};base64,")


def _frames_taken(video: EncodedVideo, fps: float | None) -> int:
    """Return how many of a file's frames vLLM's loader takes at `fps`, before any cap."""
    if fps is None:
        return video.frames
    return min(video.frames, max(1, math.floor(video.file.video_seconds * fps)))


def _with_max_completion_tokens(body: RequestBody) -> RequestBody | None:
    if "max_tokens" not in body.fields:
        return None
    fields = dict(body.fields)
    return body.changed({"max_completion_tokens": fields.pop("max_tokens"), **fields})


def _with_silence(body: RequestBody) -> RequestBody | None:
    """Add silence to a request with no audio.

    Asking for speech would work too, but it costs more and changes how the model words a reply.
    """
    if body.speaks or any(blob is _SILENCE or blob.audio_seconds for blob in body.media):
        return None
    messages = list(body.fields["messages"])
    first = next((n for n, message in enumerate(messages) if message["role"] == "user"), None)
    if first is None:
        return None
    content = messages[first]["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    silence = {"type": "input_audio", "input_audio": {"data": _SILENCE, "format": "wav"}}
    messages[first] = {"role": "user", "content": [silence, *parts]}
    return body.changed({**body.fields, "messages": messages}, SILENCE_ADDED)


_REQUEST_FIXES = (
    # Reasoning models, where they are not reached at OpenAI's own address, as on Azure.
    RequestFix(
        re.compile(r"max_tokens.{0,80}(not |un)supported|unsupported.{0,40}max_tokens", re.I),
        _with_max_completion_tokens,
    ),
    RequestFix(
        re.compile(r"input content or output modality contains? audio", re.I), _with_silence
    ),
)
