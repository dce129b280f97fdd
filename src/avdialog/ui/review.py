"""The page on which people rate replies. Its script draws what these functions return.

Media goes inside a response, so no file is served and none has a name. Text is never markup.
"""

from base64 import b64encode
from collections.abc import Callable
from functools import wraps
from typing import Any

from avdialog.api.raters import RaterError
from avdialog.api.reviewing import Progress, Review
from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import say
from avdialog.judging.case import Section
from avdialog.media.audio import load_sound
from avdialog.media.images import image_payload
from avdialog.media.mp4 import plain_mp4
from avdialog.models.turn import Attachment
from avdialog.ui.serving import Served, serve_script

Json = dict[str, Any]
_SEE_TERMINAL = "The terminal that runs this page says why."


def serve_review(review: Review, port: int | None = None) -> Served:
    private = [*review.folders, *(file.path for file in review.files)]
    return serve_script("review", "Rate replies", page_calls(review), port, private=private)


def page_calls(review: Review) -> list[Callable[..., Any]]:
    def rubrics(asked: Json) -> Json:
        found = [
            {"role": role, "total": len(sheets), "criteria": list(sheets[0].rubric.criteria)}
            for role, sheets in review.sheets.items()
        ]
        return {"rubrics": found}

    def resume(asked: Json) -> Json:
        progress = review.progress(asked.get("rater"), asked.get("role"))
        return _view(review, asked["role"], progress, progress.next_open(progress.latest))

    def show(asked: Json) -> Json:
        progress = review.progress(asked.get("rater"), asked.get("role"))
        position = asked.get("position")
        inside = type(position) is int and 0 <= position < len(progress.scores)
        return _view(review, asked["role"], progress, position if inside else None)

    def save(asked: Json) -> Json:
        sheet, position = review.find(asked.get("token"))
        review.save(asked.get("rater"), sheet, asked.get("scores"))
        progress = review.progress(asked["rater"], sheet.rated.place.role)
        following = progress.next_open(position)
        # At the end, the rater is told of skipped ones before they come round again.
        ahead = following is not None and following > position
        return _view(review, sheet.rated.place.role, progress, following if ahead else None)

    return [_blind(call) for call in (rubrics, resume, show, save)]


def _blind(call: Callable[[Json], Json]) -> Callable[[Json], Json]:
    """An error's text may name a run, so it goes to the terminal and not to the page."""

    @wraps(call)
    def guarded(asked: Json) -> Json:
        try:
            return call(asked if isinstance(asked, dict) else {})
        except RaterError as error:
            return {"error": error.problem}
        except (InputError, OSError) as error:
            say(f"error: {error}")
            return {"error": f"The ratings cannot be read or saved. {_SEE_TERMINAL}"}

    return guarded


def _view(review: Review, role: str, progress: Progress, position: int | None) -> Json:
    """A sheet, or for no `position` the end of the list."""
    total = len(progress.scores)
    view = {"done": progress.done, "total": total, "open": progress.next_open(-1)}
    if position is None:
        return {**view, "position": total, "sheet": None}
    sheet = review.sheets[role][position]
    criteria = [{"name": n, **sheet.rubric.criteria[n].model_dump()} for n in sheet.criteria]
    shown = {
        "token": sheet.token,
        "instructions": sheet.rubric.instructions,
        "sections": [_section(section) for section in sheet.rated.case.sections],
        "criteria": criteria,
        "scores": progress.scores[position],
    }
    return {**view, "position": position, "sheet": shown}


def _section(section: Section) -> Json:
    title, content = section
    if isinstance(content, str):
        # A lone surrogate cannot be sent.
        return {"title": title, "text": content.encode(errors="backslashreplace").decode()}
    return {"title": title, **media_section(content)}


def media_section(content: Attachment) -> Json:
    try:
        mime, data = _playable(content)
    except (MediaError, InputError) as error:
        say(f"error: {error}")
        return {"error": f"This {content.kind} cannot be read. {_SEE_TERMINAL}"}
    return {"kind": content.kind, "mime": mime, "data": b64encode(data).decode()}


def _playable(attachment: Attachment) -> tuple[str, bytes]:
    """The MIME type and bytes for a browser: what a judge that takes the file is sent."""
    if attachment.kind == "image":
        return image_payload(attachment.file)
    if attachment.kind == "video":
        return "video/mp4", plain_mp4(attachment.file, sound=attachment.sound).data
    # Written anew, since a file's tags may name the program that made it.
    return "audio/wav", load_sound(attachment.file).wav()
