"""The page on which people check mined items. Its script draws what these functions return.

As on the rating page, media goes inside a response, and text is never markup.
"""

import json
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from avdialog.api.mine_review import MineReview, editable, stamp
from avdialog.api.raters import RaterError, person
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.mining.export import Exported
from avdialog.mining.review import Decision, edited
from avdialog.mining.terms import allows_sharing
from avdialog.models.turn import Attachment
from avdialog.ui.review import Json, media_section
from avdialog.ui.serving import Served, serve_script

_OVERTAKEN = (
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
    if done is None:
        return "No decision was made, so nothing was exported."
    if not done.items:
        return f"No item is accepted, so {done.path} holds no dataset."
    unreviewed = f", {done.unreviewed} of them unreviewed" if done.unreviewed else ""
    return f"Exported {done.items} item{'s' * (done.items != 1)} to {done.path}{unreviewed}."


def page_calls(review: MineReview) -> list[Callable[..., Any]]:
    def resume(asked: Json) -> Json:
        person(asked.get("rater"))
        return _view(review, _next_open(review.decided(), 0))

    def show(asked: Json) -> Json:
        position, total = asked.get("position"), len(review.candidates)
        return _view(review, position if type(position) is int and 0 <= position < total else total)

    def decide(asked: Json) -> Json:
        position = review.position(asked.get("token"))
        if not review.decide(*map(asked.get, ("rater", "token", "reason", "fields", "seen"))):
            return {**_view(review, position), "warning": _OVERTAKEN}
        view = {**_view(review, _next_open(review.decided(), position + 1)), "edits_saved": True}
        try:
            review.check_edits(position, asked.get("fields") or {})
        except RaterError as error:
            said = f"Item {position + 1} is rejected, without your latest edits. {error}"
            view |= {"edits_saved": False, "warning": said}
        # Other programs read the dataset without the log, so private footage goes at once.
        if asked.get("reason") == "privacy":
            try:
                review.withdraw_rejected()
            except InputError as error:
                view["warning"] = f"Rejected, but still in the dataset's files: {error}"
        return view

    def clips(asked: Json) -> Json:
        found = review.candidates[review.position(asked.get("token"))]
        shown = {
            "clip": Attachment("video", found.clip),
            "target-clip": Attachment("video", found.target_clip),
        }
        return {name: media_section(each) for name, each in shown.items()}

    def publish(asked: Json) -> Json:
        return {"text": exported_text(review.export())}

    return [_guarded(call) for call in (resume, show, decide, clips, publish)]


def _guarded(call: Callable[[Json], Json]) -> Callable[[Json], Json]:
    @wraps(call)
    def guarded(asked: Json) -> Json:
        try:
            answer = call(asked if isinstance(asked, dict) else {})
        except (InputError, OSError) as error:
            answer = {"error": str(error)}
        # A lone surrogate cannot be sent.
        return dict(json.loads(json.dumps(answer, ensure_ascii=False).encode(errors="replace")))

    return guarded


def _next_open(decided: Sequence[Decision | None], start: int) -> int:
    return next((n for n in range(start, len(decided)) if not decided[n]), len(decided))


def _view(review: MineReview, position: int) -> Json:
    """An item or, one past the last, the end of the list."""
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
