"""The `gemini:` adapter: requests to Google's generateContent, and the parsing of its responses."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from avdialog.base.mappings import merge_nested, without_none
from avdialog.media.sampling import frame_grid
from avdialog.models.base import Attachment, Message, Reply, Request
from avdialog.models.gemini.uploads import FileUploader
from avdialog.models.http.body import MP4, RequestBody
from avdialog.models.http.errors import (
    ErrorFactory,
    FinishKind,
    RetryableError,
    classify_finish,
    no_text_error,
    one_line,
    parse_model_name,
    retry_on_parse_error,
)
from avdialog.models.http.media_encoder import ContentPiece, MediaEncoder
from avdialog.models.http.model import (
    EXTRA_INPUT_TOKENS,
    PICTURE_TOKENS,
    RemoteModel,
    RequestFix,
    RequestFixer,
    nonzero_counts,
    output_limit,
)
from avdialog.models.http.server import ApiRoute
from avdialog.models.settings import GeminiSettings
from avdialog.models.video_input import sampling_notes

#: Keys that a part without text may have and still count as empty.
_EMPTY = frozenset({"text", "thought", "thoughtSignature"})

Part = dict[str, Any]

_ROLES = {"user": "user", "assistant": "model"}

#: The size limit of a whole encoded request.
MAX_INLINE_BYTES = 20_000_000
NOT_STATIC = "the server refuses mediaProcessing, so videos were sampled in its default way"
_KEY_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_FORMAT_FIELDS = {"responsemimetype", "responseschema", "responsejsonschema"}


class GeminiModel(RemoteModel):
    """A model served by Google's generateContent API."""

    HOME = "https://generativelanguage.googleapis.com/v1beta"
    URL_VARIABLE = "GEMINI_BASE_URL"
    KEY_VARIABLE = _KEY_VARIABLES[0]
    KEY_HEADER = "x-goog-api-key"

    def __init__(self, settings: GeminiSettings) -> None:
        settings = settings.model_copy(update={"key_env": key_variable(settings.key_env)})
        super().__init__(settings)
        self._gemini_settings = settings
        self.route = generate_route(settings.target)
        self._fields = _fields(settings)
        # An output format set in `[extra]` wins, and Gemini rejects two schemas.
        self.structured &= not _FORMAT_FIELDS & {n.replace("_", "").lower() for n in settings.extra}
        read = partial(read_reply, reported=self.http.reported)
        self._post = partial(self.post, self.route.path, read=read)
        self._fixer = RequestFixer(
            [RequestFix(re.compile("media.?processing", re.I), _without_static)]
        )
        self._uploads = FileUploader(self.http, settings.timeout)

    def body(self, request: Request) -> RequestBody:
        """Build the body with all media inline, so that it does not depend on later uploads."""
        notes: list[str] = []
        fields = {
            **_conversation_fields(request.messages, self._gemini_settings, self.media, notes),
            **self._fields,
        }
        if request.schema is not None and self.structured:
            form = {
                "responseMimeType": "application/json",
                "responseJsonSchema": {**request.schema},
            }
            fields = merge_nested(fields, {"generationConfig": form})
        return RequestBody(fields, _texts_in(fields), tuple(dict.fromkeys(notes)))

    async def send(self, body: RequestBody) -> Reply:
        async with AsyncExitStack() as held:
            if body.size > MAX_INLINE_BYTES:
                body = await self._with_uploads(body, held)
            return await self._fixer.send(body, self._post)

    def max_tokens(self, body: RequestBody) -> int | None:
        fields = body.fields.get("generationConfig", {})
        limits = (fields.get(name) for name in ("maxOutputTokens", "max_output_tokens"))
        return output_limit(limits, fields.get("candidateCount") or fields.get("candidate_count"))

    def parse_usage(self, raw: bytes) -> dict[str, float]:
        return read_usage(json.loads(raw).get("usageMetadata") or {})

    async def close(self) -> None:
        try:
            await self._uploads.delete()
        finally:
            await super().close()

    async def _with_uploads(self, body: RequestBody, held: AsyncExitStack) -> RequestBody:
        """Upload the largest media until the rest fits inline, and return the new body."""
        fields, size, uploaded = deepcopy(body.fields), body.size, []
        inline = [part for part in parts_of(fields) if "inlineData" in part]
        for part in sorted(inline, key=lambda part: -len(part["inlineData"]["data"].base64)):
            if size <= MAX_INLINE_BYTES:
                break
            media = part.pop("inlineData")
            uri = await held.enter_async_context(
                self._uploads.using(media["mimeType"], media["data"], spare=self.concurrency)
            )
            part["fileData"] = {"mimeType": media["mimeType"], "fileUri": uri}
            size -= len(media["data"].base64) - len(uri)
            uploaded.append(media["data"])
        return RequestBody(fields, _texts_in(fields), body.notes, uploaded)


def read_reply(raw: bytes, reported: ErrorFactory) -> Reply:
    """Parse a response. One with no candidate is a failure, unless the prompt was blocked."""
    with retry_on_parse_error(raw):
        body = json.loads(raw)
        end, parts = read_parts(body, reported)
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        thinking = "".join(part.get("text", "") for part in parts if part.get("thought"))
        unread = [name for part in parts for name in part if name not in _EMPTY]
        if unread and end == "done" and not text.strip():
            raise no_text_error(unread)
        return Reply(
            text,
            refused=end == "refused",
            cut_off=end == "cut_off",
            thinking=thinking,
            usage=read_usage(body.get("usageMetadata") or {}),
            answered_by=parse_model_name(body.get("modelVersion")),
        )


def read_parts(body: Any, reported: ErrorFactory) -> tuple[FinishKind, list[Any]]:
    """Return the first candidate's finish kind and parts. Raise if it ended in an error."""
    if body.get("error"):
        raise reported(body["error"])
    if (body.get("promptFeedback") or {}).get("blockReason"):
        return "refused", []
    candidate = body["candidates"][0]
    finish = candidate.get("finishReason")
    end = classify_finish(finish)
    if candidate.get("error") and end != "refused":
        raise reported(candidate["error"])
    if end in ("broken", "unknown"):
        raise RetryableError(f"the reply ended with the reason {one_line(str(finish))}")
    # A filter, or thinking that used every token, leaves no content.
    content = candidate["content"] if end == "done" else candidate.get("content") or {}
    return end, content.get("parts") or []


def read_usage(counts: Any) -> dict[str, float]:
    by_kind: Counter[str] = Counter()
    for detail in counts.get("promptTokensDetails") or []:
        by_kind[detail.get("modality")] += detail.get("tokenCount") or 0
    written = (counts.get(name) or 0 for name in ("candidatesTokenCount", "thoughtsTokenCount"))
    usage = {
        "input_tokens": counts.get("promptTokenCount"),
        "output_tokens": sum(written),
        "audio_input_tokens": by_kind["AUDIO"],
        "cached_input_tokens": counts.get("cachedContentTokenCount"),
        PICTURE_TOKENS: by_kind["IMAGE"] + by_kind["VIDEO"],
        # A model that chooses its own frames fetches them as a tool.
        EXTRA_INPUT_TOKENS: counts.get("toolUsePromptTokenCount"),
    }
    return nonzero_counts(**usage)


def _conversation_fields(
    messages: Sequence[Message], settings: GeminiSettings, media: MediaEncoder, notes: list[str]
) -> dict[str, Any]:
    """Return the request fields `contents` and, if there is one, `systemInstruction`."""
    system: list[Part] = []
    contents = []
    for message in messages:
        # Gemini refuses a part whose text is empty.
        given = filter(None, message.parts)
        parts = [each for part in given for each in _parts(part, settings, media, notes)]
        if message.role == "system":
            system += parts
        else:
            contents.append({"role": _ROLES[message.role], "parts": parts or [{"text": " "}]})
    return {**({"systemInstruction": {"parts": system}} if system else {}), "contents": contents}


def parts_of(fields: dict[str, Any]) -> list[Part]:
    """Return all parts of a request, those of the system instruction first."""
    turns = [fields.get("systemInstruction", {"parts": []}), *fields["contents"]]
    return [part for turn in turns for part in turn["parts"]]


def _texts_in(fields: dict[str, Any]) -> list[str]:
    return [part["text"] for part in parts_of(fields) if "text" in part]


def _parts(
    part: str | Attachment, settings: GeminiSettings, media: MediaEncoder, notes: list[str]
) -> Iterator[Part]:
    if isinstance(part, Attachment) and part.kind == "video" and settings.video == "native":
        file, fps = media.video(part.file, sound=part.sound).file, settings.fps
        if settings.max_frames:
            grid = frame_grid(file.video_seconds, settings.max_frames, fps)
            notes += sampling_notes(settings, capped=grid.capped)
            fps = grid.rate
        # By default, a newer model may choose its own frames.
        sampling = {"videoMetadata": {"fps": fps}, "mediaProcessing": "STATIC"}
        yield {**_part((MP4, replace(file, fps=fps))), **sampling}
    else:
        yield from map(_part, media.pieces(part, notes))


def _part(piece: ContentPiece) -> Part:
    if isinstance(piece, str):
        return {"text": piece}
    return {"inlineData": {"mimeType": piece[0], "data": piece[1]}}


def generate_route(model: str) -> ApiRoute:
    """Return the generateContent route of a model."""
    name = model.removeprefix("models/")
    return ApiRoute(f"models/{quote(name, safe='')}:generateContent", f"models/{name}", "/v1beta")


def key_variable(named: str | None) -> str | None:
    """Return the API key's variable: `named`, or else GOOGLE_API_KEY if only that is set."""
    first, second = (os.environ.get(n, "").strip() for n in _KEY_VARIABLES)
    return named or (_KEY_VARIABLES[1] if second and not first else None)


def _without_static(body: RequestBody) -> RequestBody | None:
    if not any("mediaProcessing" in part for part in parts_of(body.fields)):
        return None
    fields = deepcopy(body.fields)
    for part in parts_of(fields):
        part.pop("mediaProcessing", None)
    return body.changed(fields, NOT_STATIC)


def _fields(settings: GeminiSettings) -> dict[str, Any]:
    chosen = without_none(maxOutputTokens=settings.max_tokens, temperature=settings.temperature)
    config = chosen | settings.extra
    # The one field that an evaluation may want beside generationConfig.
    fields = {"safetySettings": config.pop("safetySettings", None), "generationConfig": config}
    return {name: value for name, value in fields.items() if value}
