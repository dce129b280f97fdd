"""The stage of a cascade that puts pictures into words."""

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
    """The system has declined. Going on would pass off a blind reply as one that saw."""


class Captioner:
    def __init__(self, model: TurnModel, sight: Sight) -> None:
        if not model.takes & PICTURES:
            raise InputError(
                f"{sight.captioner.label} takes no images or video, so it cannot be under [see].",
                "name a model that sees.",
            )
        self.model = model
        self._prompt = sight.prompt

    async def told(self, request: Request, captions: list[Reply]) -> tuple[Message, ...]:
        """The messages with a caption for each picture, which is also added to `captions`."""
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
                parts += _in_place_of(part, captions[-1].text.strip())
            messages.append(replace(message, parts=tuple(parts)))
        return tuple(messages)

    async def _describe(self, picture: Attachment, variant: str) -> Reply:
        alone = replace(picture, sound=False, needs_sound=False)
        reply = await self.model.reply(Request((Message("user", (alone, self._prompt)),), variant))
        if reply.refused:
            return replace(reply, notes=(*reply.notes, CAPTION_REFUSED))
        notes = (CAPTION_CUT_OFF,) * reply.cut_off + (CAPTION_EMPTY,) * (not reply.text.strip())
        return replace(reply, notes=(*reply.notes, *notes))


def _in_place_of(picture: Attachment, caption: str) -> Iterator[str | Attachment]:
    what = "The video's picture" if picture.kind == "video" else "An image"
    yield f"\n{what}, as a captioner described it: {json.dumps(caption, ensure_ascii=False)}\n"
    if picture.kind == "video" and picture.sound:
        yield "The video's soundtrack:"
        yield Attachment("audio", picture.file)
