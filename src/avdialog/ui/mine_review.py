"""The page on which people check mined items. Its script draws what these functions return.

As on the rating page, media goes inside a response, and text is never markup.
"""

import json
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from avdialog.api.mine_review import MineReview, editable, stamp
from avdialog.api.raters import Json, RaterError, media_section, person
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.mining.export import Exported
from avdialog.mining.review import Decision, edited
from avdialog.mining.terms import allows_sharing
from avdialog.models.turn import Attachment
from avdialog.ui.serving import Served, serve_script

_CONFLICT = (
    "Not saved: someone has just decided on this item. Any edits of theirs are now shown with "
    "yours. Check it, and decide again."
)


def serve_mine_review(review: MineReview, port: int | None = None) -> Served:
    def on_leave() -> None:
        try:
            if review.behind:
                say(exported_text(review.export()))
        except (InputError, OSError) as error:
            say(f"error: {error}")

    calls = page_calls(review)
    return serve_script(
        "mined", "Check mined items", calls, port, private=[review.folder], on_leave=on_leave
    )


def exported_text(done: Exported | None) -> str:
    """Describe an export in one sentence."""
    if done is None:
        return "No decision was made, so nothing was exported."
    if not done.items:
        return f"No item is accepted, so {done.path} holds no dataset."
    unreviewed = f", {done.unreviewed} of them unreviewed" if done.unreviewed else ""
    noun = "item" if done.items == 1 else "items"
    return f"Exported {done.items} {noun} to {done.path}{unreviewed}."


def page_calls(review: MineReview) -> list[Callable[..., Any]]:
    """Return the functions that the page's script calls."""

    def resume(request: Json) -> Json:
        person(request.get("rater"))
        return _view(review, _next_open(review.decided(), 0))

    def show(request: Json) -> Json:
        position, total = request.get("position"), len(review.candidates)
        return _view(review, position if type(position) is int and 0 <= position < total else total)

    def decide(request: Json) -> Json:
        position = review.position(request.get("token"))
        if not review.decide(*map(request.get, ("rater", "token", "reason", "fields", "seen"))):
            return {**_view(review, position), "warning": _CONFLICT}
        view = {**_view(review, _next_open(review.decided(), position + 1)), "edits_saved": True}
        try:
            review.check_edits(position, request.get("fields") or {})
        except RaterError as error:
            warning = f"Item {position + 1} is rejected, without your latest edits. {error}"
            view |= {"edits_saved": False, "warning": warning}
        # Other programs read the dataset without the log, so private footage goes at once.
        if request.get("reason") == "privacy":
            try:
                review.withdraw_rejected()
            except InputError as error:
                view["warning"] = f"Rejected, but still in the dataset's files: {error}"
        return view

    def clips(request: Json) -> Json:
        found = review.candidates[review.position(request.get("token"))]
        shown = {
            "clip": Attachment("video", found.clip),
            "target-clip": Attachment("video", found.target_clip),
        }
        return {name: media_section(each) for name, each in shown.items()}

    def publish(request: Json) -> Json:
        return {"text": exported_text(review.export())}

    return [_report_errors(call) for call in (resume, show, decide, clips, publish)]


def _report_errors(call: Callable[[Json], Json]) -> Callable[[Json], Json]:
    """Wrap a page call, so that it returns errors as JSON."""

    @wraps(call)
    def guarded(request: Json) -> Json:
        try:
            answer = call(request if isinstance(request, dict) else {})
        except (InputError, OSError) as error:
            answer = {"error": str(error)}
        # A lone surrogate cannot be sent.
        return dict(json.loads(json.dumps(answer, ensure_ascii=False).encode(errors="replace")))

    return guarded


def _next_open(decided: Sequence[Decision | None], start: int) -> int:
    return next((n for n in range(start, len(decided)) if not decided[n]), len(decided))


def _view(review: MineReview, position: int) -> Json:
    """Return the page's data for an item or, one past the last, for the end of the list."""
    decided = review.decided()
    view = {
        "position": position,
        "verdicts": [each and each.verdict for each in decided],
        "item": None,
    }
    if position == len(decided):
        return view
    candidate, decision = review.candidates[position], decided[position]
    fields = editable(edited(candidate.row, decision.edits if decision else {}))
    rejection = None if decision else review.rejection(position)
    ahead = _next_open(decided, position + 1)
    item = {
        "token": review.tokens[position],
        "ahead": review.tokens[ahead] if ahead < len(decided) else None,
        "about": {name: candidate.row.get(name) for name in ("id", "source", "topic", "lang")},
        "doubts": candidate.doubts,
        "replies": {name: each._asdict() for name, each in candidate.replies.items()},
        "fields": fields,
        "mined": editable(candidate.row),
        "tags": IQ_TAGS,
        "shareable": allows_sharing(fields["licence"] or ""),
        "decision": decision and decision.model_dump(mode="json"),
        "history": [
            {**each.model_dump(mode="json"), "fields": editable(edited(candidate.row, each.edits))}
            for each in review.history(position)
        ],
        "rejection": rejection and rejection.model_dump(mode="json"),
        "seen": stamp(decision),
    }
    return {**view, "item": item}
