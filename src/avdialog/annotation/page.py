"""The page on which people rate replies, without knowing which run gave them."""

from functools import wraps
from pathlib import Path

from avdialog.annotation.session import RaterProgress, RatingForm, RatingSession
from avdialog.base.progress import print_status
from avdialog.judging.judge import CaseSection
from avdialog.models.base import Attachment
from avdialog.reports.legend import plain_title
from avdialog.web.review import (
    SEE_TERMINAL,
    Json,
    PageCall,
    RaterError,
    draft_fields,
    find_position,
    media_section,
    page_call,
    serve_review_page,
)
from avdialog.web.server import RunningPage

_STATIC = Path(__file__).with_name("static")


def serve_review(review: RatingSession, port: int | None = None) -> RunningPage:
    """Serve the rating page. Media is sent inside responses, so no file or file name is exposed."""
    private = [*review.folders, *(file.path for file in review.files)]
    calls = page_calls(review)
    return serve_review_page(_STATIC, "review", "Rate replies", calls, port, private=private)


def page_calls(review: RatingSession) -> list[PageCall]:
    """Return the functions that the page's script calls."""

    def up_to_date(call: PageCall) -> PageCall:
        @wraps(call)
        def refreshed(request: Json) -> Json:
            review.refresh()
            view = call(request)
            labels = {
                form.token: str(n) if role == view["role"] else f"{n} of {plain_title(role)}"
                for role, forms in review.forms.items()
                for n, form in enumerate(forms, 1)
            }
            return draft_fields(request, labels) | view

        return refreshed

    def progress_of(request: Json, token: object = None) -> RaterProgress:
        form = review.find(token)
        role = form.rated.place.role if form else request.get("role")
        return review.progress(request.get("rater"), role)

    def locate(request: Json) -> tuple[RaterProgress, int | None]:
        progress = progress_of(request, request.get("case"))
        return progress, find_position(request.get("case"), progress.positions, len(progress.forms))

    def rubrics(request: Json) -> Json:
        review.refresh()
        return {"rubrics": [_rubric(review, role) for role, forms in review.forms.items() if forms]}

    @up_to_date
    def resume(request: Json) -> Json:
        progress, position = locate(request)
        if position is not None:
            return _view(progress, position)
        warning = "The case in the address is not offered here." if request.get("case") else ""
        return {**_view(progress, progress.next_open(progress.latest)), "warning": warning}

    @up_to_date
    def show(request: Json) -> Json:
        progress, position = locate(request)
        total = len(progress.forms)
        if "case" not in request:
            position = request.get("position")
        elif position is None:
            raise RaterError(f"There is no such case. Give a number from 1 to {total}.")
        return _view(
            progress, position if type(position) is int and 0 <= position < total else None
        )

    @up_to_date
    def save(request: Json) -> Json:
        if not (form := review.find(request.get("token"))):
            raise RaterError("Not saved: this case is no longer offered. Skip it.")
        review.save(request.get("rater"), form, request.get("scores"))
        progress = review.progress(request["rater"], form.rated.place.role)
        position = progress.positions.get(form.token, -1)
        following = progress.next_open(position)
        # At the end, the rater is told of skipped ones before they come round again.
        ahead = following is not None and following > position
        return _view(progress, following if ahead else None)

    return [page_call(call, _hide_error) for call in (rubrics, resume, show, save)]


def _hide_error(error: Exception) -> str:
    """Send an error, which may name a run, to the terminal only."""
    print_status(f"error: {error}")
    return f"The ratings cannot be read or saved. {SEE_TERMINAL}"


def _rubric(review: RatingSession, role: str) -> Json:
    # Tasks are named here and not on a case, where one could tell a real turn from a model's.
    tasks = [
        {"title": f"{task.title} ({benchmark.partition(':')[0]})", "description": task.description}
        for benchmark, task in review.tasks(role)
    ]
    forms = review.forms[role]
    about = {"title": plain_title(role), "instructions": forms[0].rubric.instructions}
    return {"role": role, "total": len(forms), "tasks": tasks, **about}


def _view(progress: RaterProgress, position: int | None) -> Json:
    """Return the page's data for a case or, for no `position`, for the end of the list."""
    total, role = len(progress.scores), progress.role
    view = {"role": role, "title": plain_title(role), "done": progress.done, "total": total}
    view["open"] = progress.next_open(-1)
    if position is None:
        return {**view, "position": total, "sheet": None}
    form = progress.forms[position]
    criteria = [{"name": n, **form.rubric.criteria[n].model_dump()} for n in form.criteria]
    shown = {
        "token": form.token,
        "instructions": form.rubric.instructions,
        "sections": [_section(section) for section in form.rated.case.sections],
        "target": _target(form),
        "criteria": criteria,
        "scale": form.rubric.scale,
        "scores": progress.scores[position],
    }
    return {**view, "position": position, "sheet": shown}


def _target(form: RatingForm) -> int | None:
    """Return the position of the section that is rated, or None if no single one holds it."""
    case = form.rated.case

    def is_rated(part: str | Attachment) -> bool:
        if isinstance(part, str):
            return not form.listens and part.strip() == case.words.strip()
        return form.listens and part.kind == "audio"

    return max((n for n, (_, part) in enumerate(case.sections) if is_rated(part)), default=None)


def _section(section: CaseSection) -> Json:
    title, content = section
    if isinstance(content, str):
        return {"title": title, "text": content}
    return {"title": title, **media_section(content)}
