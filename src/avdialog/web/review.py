"""Code that both review pages share: serving, raters' names, their errors, and media."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import print_status
from avdialog.judging.human_ratings import rater_key, visible_text
from avdialog.media.audio import load_sound
from avdialog.media.images import image_payload
from avdialog.media.mp4 import plain_mp4
from avdialog.models.base import Attachment
from avdialog.web.server import RunningPage, read_static, serve

Json = dict[str, Any]
PageCall = Callable[[Json], Json]
SEE_TERMINAL = "The terminal that runs this page says why."
OUT_OF_DATE = "This page is out of date. Reload it."
_MAX_NAME = 80
#: These come with a pasted name, and would turn round the text that follows it.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_STATIC = Path(__file__).with_name("static")


class RaterError(InputError):
    """A rater's own mistake. Unlike other errors it names no file, so the page may show it."""


def serve_review_page(
    folder: Path,
    name: str,
    title: str,
    calls: list[PageCall],
    port: int | None,
    *,
    private: Sequence[Path],
    on_leave: Callable[[], None] | None = None,
) -> RunningPage:
    """Serve the page made of `name`.html, .css and .js in `folder`. Its script may call `calls`.

    `on_leave` is called when the script posts to `/left`. Gradio's `unload` would hold a connection
    open for each tab, and a browser allows six.
    """
    from starlette.background import BackgroundTask
    from starlette.responses import Response
    from starlette.routing import Route

    def build() -> object:
        import gradio as gr

        html = read_static(folder, f"{name}.html")
        script = read_static(_STATIC, "common.js") + read_static(folder, f"{name}.js")
        return gr.HTML(html, js_on_load=script, server_functions=calls, apply_default_css=False)

    def left(request: object) -> Response:
        return Response(background=on_leave and BackgroundTask(on_leave))

    css = read_static(_STATIC, "common.css") + read_static(folder, f"{name}.css")
    routes = [Route("/left", left, methods=["POST"])]
    return serve(build, title, port, css=css, private=private, routes=routes)


def page_call(call: PageCall, explain: Callable[[Exception], str]) -> PageCall:
    """Wrap a page call, so that it returns errors as JSON. `explain` words those of files."""

    @wraps(call)
    def guarded(request: Json) -> Json:
        try:
            answer = call(request if isinstance(request, dict) else {})
        except RaterError as error:
            answer = {"error": error.problem}
        except (InputError, OSError) as error:
            answer = {"error": explain(error)}
        # A lone surrogate cannot be sent.
        return dict(json.loads(json.dumps(answer, ensure_ascii=False).encode(errors="replace")))

    return guarded


def check_rater_name(rater: object) -> str:
    """Validate a rater's name, and return it with its whitespace normalised."""
    name = " ".join(_DIRECTION_CONTROLS.sub("", rater).split()) if isinstance(rater, str) else ""
    # Joiners, which are not printable, are part of Persian and Indic spelling, and of emoji.
    visible = visible_text(name).strip()
    if not visible or len(name) > _MAX_NAME:
        raise RaterError(f"Give your name, in up to {_MAX_NAME} characters.")
    if not visible.isprintable():
        raise RaterError("Your name has a character that cannot be shown. Type it again.")
    return name


def find_position(wanted: object, names: Mapping[str, int], total: int) -> int | None:
    """Return the position that one of `names`, or a number from 1, stands for.

    >>> [find_position(each, {"ab": 2}, 3) for each in ("ab", " 1", "4", "0", None)]
    [2, 0, None, None, None]
    """
    text = str(wanted).strip()
    if text in names:
        return names[text]
    number = int(text) if text.isdecimal() and len(text) < 10 else 0
    return number - 1 if 0 < number <= total else None


def draft_fields(request: Json, labels: Mapping[str, str]) -> Json:
    """Return the name under which the browser keeps a rater's drafts, and where each one belongs.

    The request lists the drafts' tokens. `labels` has the number that the page shows for a token.
    """
    tokens = request.get("drafts")
    known = [token for token in map(str, tokens) if token in labels] if type(tokens) is list else []
    person = rater_key(check_rater_name(request.get("rater")))
    return {"person": person, "drafts": {token: labels[token] for token in known}}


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
