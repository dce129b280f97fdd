"""Chat completion requests in each server's convention, and fixes for rejected ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from avdialog.base.errors import MediaError
from avdialog.models.audio.waveform import pcm_wav
from avdialog.models.base import Attachment, Message
from avdialog.models.http.body import MediaBlob, RequestBody, merge_fields
from avdialog.models.http.media import JPEG, MP4, WAV, ContentPiece, MediaEncoder
from avdialog.models.http.model import RequestFix
from avdialog.models.settings import OpenAISettings

Part = dict[str, Any]

#: DashScope's size limit for each piece of media, as base64.
DASHSCOPE_BYTES = 10_000_000
SEPARATE_SOUNDTRACK = (
    "vLLM cannot mix soundtracks with other sound or silent videos, so they went apart"
)
ONE_RATE = "vLLM takes one frame rate a request, so videos of unequal rates were given the mean"

SILENCE_ADDED = "the model refuses a request with no sound in or out, so 0.5 s of silence was added"
_SILENCE = MediaBlob.of(pcm_wav(bytes(16_000), 16_000))


class ChatRequestBuilder:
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
        #: For each video: the frames a second that the model sees.
        self._rates: list[float] = []
        if self._vllm and self._audio_in_video:
            self._audio_in_video = self._all_audio_is_in_videos()

    def body(self, fields: dict[str, Any]) -> RequestBody:
        """Return a body with `fields`, the server convention's own fields, and the messages."""
        messages = [{"role": each.role, "content": self._content(each)} for each in self._messages]
        if self._vllm or self._dashscope:
            # Omni models would otherwise speak their reply as well.
            fields = merge_fields({"modalities": ["text"], **self._vllm_fields()}, fields)
        return RequestBody({**fields, "messages": messages}, self._texts, tuple(self._notes))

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
        if not (self._vllm and self._rates):
            return {}
        fps = round(sum(self._rates) / len(self._rates), 6)
        if max(self._rates) > 1.05 * min(self._rates):
            self._notes.append(ONE_RATE)
        # By default, the loader keeps 32 frames and reads a list as one frame per second.
        loader: dict[str, float] = {"num_frames": self._settings.frames}
        if self._settings.video == "vllm_frames":
            loader["fps"] = fps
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
            pieces = self._media.pieces(part)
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
        self._rates.append(min(video.frames, self._settings.frames) / video.file.video_seconds)
        if self._settings.video == "input_video":
            return {"type": "input_video", "input_video": {"data": video.file}}
        url = self._uri("" if self._dashscope else MP4, video.file, part.file.name)
        return {"type": "video_url", "video_url": {"url": url}}

    def _frame_list(self, part: Attachment) -> Part:
        frames = self._media.frames(part.file)
        if self._dashscope:
            urls = [self._uri(JPEG, image, part.file.name) for image in frames.images]
            # It refuses a list of one, and a frame shown twice is the same still.
            return {"type": "video", "video": urls * 2 if len(urls) == 1 else urls}
        self._rates.append(len(frames.images) / frames.duration)
        listed = b",".join(image.base64 for image in frames.images)
        joined = replace(frames.images[0], base64=listed, images=len(frames.images))
        url = self._uri("video/jpeg", joined, part.file.name)
        return {"type": "video_url", "video_url": {"url": url}}

    def _uri(self, mime: str, blob: MediaBlob, name: str) -> MediaBlob:
        if self._dashscope and len(blob.base64) >= DASHSCOPE_BYTES:
            raise MediaError(
                f"{name}: its {len(blob.base64):,} bytes of base64 are past DashScope's limit of "
                "10 MB. Make it smaller with max_side, or with sample_rate and mono."
            )
        return blob.after(f"data:{mime};base64,")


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


REQUEST_FIXES = (
    # Reasoning models, where they are not reached at OpenAI's own address, as on Azure.
    RequestFix(
        re.compile(r"max_tokens.{0,80}(not |un)supported|unsupported.{0,40}max_tokens", re.I),
        _with_max_completion_tokens,
    ),
    RequestFix(
        re.compile(r"input content or output modality contains? audio", re.I), _with_silence
    ),
)
