"""Code that both review pages share: raters' names, their errors, and media for the browser."""

from base64 import b64encode
from typing import Any

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import print_status
from avdialog.media.audio import load_sound
from avdialog.media.images import image_payload
from avdialog.media.mp4 import plain_mp4
from avdialog.models.base import Attachment

Json = dict[str, Any]
SEE_TERMINAL = "The terminal that runs this page says why."
_MAX_NAME = 80
OUT_OF_DATE = "This page is out of date. Reload it."


class RaterError(InputError):
    """A rater's own mistake. Unlike other errors it names no file, so the page may show it."""


def check_rater_name(rater: object) -> str:
    """Validate a rater's name, and return it with its whitespace normalised."""
    name = " ".join(rater.split()) if isinstance(rater, str) else ""
    if not 0 < len(name) <= _MAX_NAME or not name.isprintable():
        raise RaterError(f"Give your name, in up to {_MAX_NAME} characters.")
    return name


def media_section(content: Attachment) -> Json:
    """Return an attachment as base64 for the page, or an error if it cannot be read."""
    try:
        mime, data = _playable(content)
    except (MediaError, InputError) as error:
        print_status(f"error: {error}")
        return {"error": f"This {content.kind} cannot be read. {SEE_TERMINAL}"}
    return {"kind": content.kind, "mime": mime, "data": b64encode(data).decode()}


def _playable(attachment: Attachment) -> tuple[str, bytes]:
    """Return the MIME type and bytes for a browser, the same as a judge is sent."""
    if attachment.kind == "image":
        return image_payload(attachment.file)
    if attachment.kind == "video":
        return "video/mp4", plain_mp4(attachment.file, sound=attachment.sound).data
    # Written anew, since a file's tags may name the program that made it.
    return "audio/wav", load_sound(attachment.file).wav()
