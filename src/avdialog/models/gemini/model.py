"""The adapter."""

import os
from copy import deepcopy
from functools import partial
from typing import Any
from urllib.parse import quote

from avdialog.models.gemini.content import conversation, parts_of, texts_of
from avdialog.models.gemini.response import read_reply, read_usage
from avdialog.models.gemini.uploads import Uploads
from avdialog.models.remote.body import Body, merged
from avdialog.models.remote.model import RemoteModel
from avdialog.models.settings import GeminiSettings
from avdialog.models.turn import Reply, Request

#: Of a whole request, as it is sent.
MAX_INLINE_BYTES = 20_000_000
_OTHER_KEY_VARIABLE = "GOOGLE_API_KEY"
_FORM_FIELDS = {"responsemimetype", "responseschema", "responsejsonschema"}


class GeminiModel(RemoteModel):
    HOME = "https://generativelanguage.googleapis.com/v1beta"
    URL_VARIABLE = "GEMINI_BASE_URL"
    KEY_VARIABLE = "GEMINI_API_KEY"
    KEY_HEADER = "x-goog-api-key"

    def __init__(self, settings: GeminiSettings) -> None:
        unnamed = not (settings.key_env or os.environ.get(self.KEY_VARIABLE, "").strip())
        if unnamed and os.environ.get(_OTHER_KEY_VARIABLE, "").strip():
            settings = settings.model_copy(update={"key_env": _OTHER_KEY_VARIABLE})
        super().__init__(settings)
        self._convention = settings
        name = quote(settings.target.removeprefix("models/"), safe="")
        self._path = f"models/{name}:generateContent"
        self._fields = _fields(settings)
        # A form that `[extra]` asks for stands, and Gemini refuses two schemas.
        self.structured &= not _FORM_FIELDS & {n.replace("_", "").lower() for n in settings.extra}
        self._read = partial(read_reply, reported=self.http.reported)
        self._uploads = Uploads(self.http, settings.timeout)

    def body(self, request: Request) -> Body:
        """All media is inline here, so the body is the same whether or not it is then uploaded."""
        fields = {**conversation(request.messages, self._convention, self.media), **self._fields}
        if request.schema is not None and self.structured:
            form = {
                "responseMimeType": "application/json",
                "responseJsonSchema": {**request.schema},
            }
            fields = merged(fields, {"generationConfig": form})
        return Body(fields, texts_of(fields))

    async def send(self, body: Body) -> Reply:
        if body.size > MAX_INLINE_BYTES:
            body = await self._with_uploads(body)
        return await self.post(self._path, body, self._read)

    def usage_in(self, raw: bytes) -> dict[str, float]:
        return read_usage(raw)

    async def close(self) -> None:
        try:
            await self._uploads.delete()
        finally:
            await super().close()

    async def _with_uploads(self, body: Body) -> Body:
        """The same request, with its largest media uploaded until the rest fits."""
        fields, size, uploaded = deepcopy(body.fields), body.size, []
        inline = [part for part in parts_of(fields) if "inlineData" in part]
        for part in sorted(inline, key=lambda part: -len(part["inlineData"]["data"].base64)):
            if size <= MAX_INLINE_BYTES:
                break
            media = part.pop("inlineData")
            uri = await self._uploads.uri(media["mimeType"], media["data"])
            part["fileData"] = {"mimeType": media["mimeType"], "fileUri": uri}
            size -= len(media["data"].base64) - len(uri)
            uploaded.append(media["data"])
        return Body(fields, texts_of(fields), uploaded=uploaded)


def _fields(settings: GeminiSettings) -> dict[str, Any]:
    chosen = {"maxOutputTokens": settings.max_tokens, "temperature": settings.temperature}
    config = {name: value for name, value in chosen.items() if value is not None} | settings.extra
    # The one field that an evaluation may want beside generationConfig.
    fields = {"safetySettings": config.pop("safetySettings", None), "generationConfig": config}
    return {name: value for name, value in fields.items() if value}
