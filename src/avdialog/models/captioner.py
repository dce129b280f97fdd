"""The cascade stage that replaces images and video by captions."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from avdialog.base.errors import InputError
from avdialog.models.settings import Sight
from avdialog.models.turn import Attachment, Kind, Message, Reply, Request, TurnModel

PICTURES: frozenset[Kind] = frozenset({"image", "video"})
CAPTION_CUT_OFF = "a caption reached its max_tokens, so its end is missing"
CAPTION_EMPTY = "the captioner wrote nothing about a picture"
CAPTION_REFUSED = "the captioner refused a picture, so the cascade gave no reply"


class CaptionRefusedError(Exception):
    """The captioner refused. The cascade stops, or a blind reply would count as a sighted one."""


class Captioner:
    """A vision model that describes images and video for a model that cannot see."""

    def __init__(self, model: TurnModel, sight: Sight) -> None:
        if not model.takes & PICTURES:
            raise InputError(
                f"{sight.captioner.label} takes no images or video, so it cannot be under [see].",
                "name a model that sees.",
            )
        self.model = model
        self._prompt = sight.prompt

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
            notes.append(CAPTION_CUT_OFF)
        if not reply.text.strip():
            notes.append(CAPTION_EMPTY)
        return replace(reply, notes=tuple(notes))


def _caption_parts(picture: Attachment, caption: str) -> Iterator[str | Attachment]:
    what = "The video's picture" if picture.kind == "video" else "An image"
    yield f"\n{what}, as a captioner described it: {json.dumps(caption, ensure_ascii=False)}\n"
    if picture.kind == "video" and picture.sound:
        yield "The video's soundtrack:"
        yield Attachment("audio", picture.file)
