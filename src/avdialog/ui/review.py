"""The page on which people rate replies. Its script draws what these functions return.

Media goes inside a response, so no file is served and none has a name. Text is never markup.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from avdialog.api.raters import SEE_TERMINAL, Json, RaterError, media_section
from avdialog.api.reviewing import Progress, Review
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.judging.case import Section
from avdialog.ui.serving import Served, serve_script


def serve_review(review: Review, port: int | None = None) -> Served:
    private = [*review.folders, *(file.path for file in review.files)]
    return serve_script("review", "Rate replies", page_calls(review), port, private=private)


def page_calls(review: Review) -> list[Callable[..., Any]]:
    """Return the functions that the page's script calls."""

    def rubrics(request: Json) -> Json:
        found = [
            {"role": role, "total": len(sheets), "criteria": list(sheets[0].rubric.criteria)}
            for role, sheets in review.sheets.items()
        ]
        return {"rubrics": found}

    def resume(request: Json) -> Json:
        progress = review.progress(request.get("rater"), request.get("role"))
        return _view(review, request["role"], progress, progress.next_open(progress.latest))

    def show(request: Json) -> Json:
        progress = review.progress(request.get("rater"), request.get("role"))
        position = request.get("position")
        inside = type(position) is int and 0 <= position < len(progress.scores)
        return _view(review, request["role"], progress, position if inside else None)

    def save(request: Json) -> Json:
        sheet, position = review.find(request.get("token"))
        review.save(request.get("rater"), sheet, request.get("scores"))
        progress = review.progress(request["rater"], sheet.rated.place.role)
        following = progress.next_open(position)
        # At the end, the rater is told of skipped ones before they come round again.
        ahead = following is not None and following > position
        return _view(review, sheet.rated.place.role, progress, following if ahead else None)

    return [_hide_errors(call) for call in (rubrics, resume, show, save)]


def _hide_errors(call: Callable[[Json], Json]) -> Callable[[Json], Json]:
    """Wrap a page call, so that errors, which may name a run, go to the terminal only."""

    @wraps(call)
    def guarded(request: Json) -> Json:
        try:
            return call(request if isinstance(request, dict) else {})
        except RaterError as error:
            return {"error": error.problem}
        except (InputError, OSError) as error:
            say(f"error: {error}")
            return {"error": f"The ratings cannot be read or saved. {SEE_TERMINAL}"}

    return guarded


def _view(review: Review, role: str, progress: Progress, position: int | None) -> Json:
    """Return the page's data for a case or, for no `position`, for the end of the list."""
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
