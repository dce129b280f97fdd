"""Stage 6: the page on which people accept, edit or reject mined items.

Its script draws what these functions return. Media goes inside a response, and text is never
markup.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.benchmarks.partner.data.rows import to_item
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.media.decoder import check_decoder
from avdialog.mining.decisions import (
    EDITABLE,
    REASONS,
    Decision,
    DecisionLog,
    Edits,
    Rejections,
    apply_edits,
    candidate_digest,
    current_decisions,
    with_kept_edits,
)
from avdialog.mining.export import (
    ExportSummary,
    allows_sharing,
    apply_decisions,
    export,
    has_unexported_decisions,
)
from avdialog.mining.folder import Candidate, MiningFolder
from avdialog.models.base import Attachment
from avdialog.web.review import OUT_OF_DATE, Json, RaterError, check_rater_name, media_section
from avdialog.web.server import RunningPage, serve_script

MAX_EDIT_CHARS = 200_000

_CONFLICT = (
    "Not saved: someone has just decided on this item. Any edits of theirs are now shown with "
    "yours. Check it, and decide again."
)
_STATIC = Path(__file__).with_name("static")


class MiningReview:
    """A review of a mining folder's candidates.

    Decisions are kept only in the log, so that tabs, reviewers and restarts agree.
    """

    def __init__(self, folder: Location, *, unreviewed: bool = False) -> None:
        self.folder = Path(folder).expanduser()
        self.unreviewed = unreviewed
        candidates = MiningFolder.open(self.folder).candidates()
        if not candidates:
            raise InputError(
                f"{folder} has no item to review.",
                "run `avdialog mine` through stage 5. Its funnel says what was dropped, and why.",
            )
        check_decoder()
        self.candidates = sorted(candidates, key=lambda each: not each.doubts)
        #: Each candidate's id on the page, which differs between versions of a candidate.
        self.tokens = [candidate_digest(each) for each in self.candidates]
        self._marks = {c.row["id"]: t for c, t in zip(self.candidates, self.tokens, strict=True)}
        self.log = DecisionLog(self.folder)
        self.log.check()
        apply_decisions(self.folder)
        #: Whether a decision was made here since the last export.
        self.behind = False
        self._has_decided = False

    def position(self, token: object) -> int:
        if token not in self.tokens:
            raise RaterError(OUT_OF_DATE)
        return self.tokens.index(str(token))

    def decided(self) -> list[Decision | None]:
        """Return the decision in force on each candidate, or None."""
        decisions = current_decisions(self.log.read(), self._marks)
        return [decisions.get(each.row["id"]) for each in self.candidates]

    def history(self, position: int) -> list[Decision]:
        """Return every decision on a candidate, the oldest first."""
        identifier = self.candidates[position].row["id"]
        return with_kept_edits(each for each in self.log.read() if each.id == identifier)

    def rejection(self, position: int) -> Decision | None:
        """Return the rejection that excludes a candidate, which may be of another version."""
        identifier = self.candidates[position].row["id"]
        return Rejections(self.log.read()).of_unreviewed(identifier, self._marks)

    def decide(
        self, who: object, token: object, reason: object, fields: object, seen: object
    ) -> bool:
        """Reject for a `reason`, or accept if it is None.

        `fields` are the editable fields as they now read. A rejection keeps the saved edits, and
        adds those in `fields` if they are valid. `seen` is the digest of the decision that the page
        showed. If someone has decided since, nothing is saved and this returns False: nobody
        overrules a decision without seeing it.
        """
        position = self.position(token)
        candidate = self.candidates[position]
        if reason is not None and reason not in REASONS:
            raise RaterError(f"Give one of these reasons: {', '.join(REASONS)}.")
        before = self.decided()[position]
        edits = dict(before.edits) if before else {}
        if reason is None:
            edits = _validate_edits(candidate, edits, fields)
        else:
            with suppress(RaterError):  # A bad edit must not stand in the way of a rejection.
                edits |= _validate_edits(candidate, edits, fields)
        decision = Decision.model_validate(
            {
                "id": candidate.row["id"],
                "shown": token,
                "verdict": "rejected" if reason else "accepted",
                "reason": reason,
                "edits": edits,
                "who": check_rater_name(who),
                "when": datetime.now(UTC),
            }
        )
        saved = _decision_digest(before) == seen and self.log.add(decision, replaces=before)
        self.behind |= saved
        self._has_decided |= saved
        return saved

    def check_edits(self, position: int, fields: object) -> None:
        """Raise if `fields` would not make a valid item."""
        _validate_edits(self.candidates[position], {}, fields)

    def withdraw_rejected(self) -> None:
        """Take rejected items out of the dataset now, and add nothing to it."""
        apply_decisions(self.folder)

    def export(self) -> ExportSummary:
        """Export the accepted items. Unreviewed items that the dataset has stay in it."""
        self.behind = False
        try:
            return export(MiningFolder.open(self.folder), unreviewed=self.unreviewed or None)
        except BaseException:
            self.behind = True
            raise

    def finish(self) -> ExportSummary | None:
        """Export at the end of the review, or return None if nothing calls for it."""
        requested = self._has_decided or self.unreviewed
        if requested or has_unexported_decisions(MiningFolder.open(self.folder)):
            return self.export()
        return None


def _decision_digest(decision: Decision | None) -> str | None:
    """Return a digest of a decision, with which the page detects concurrent decisions."""
    return digest(decision.model_dump(mode="json")) if decision else None


def _editable_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that a reviewer may change, unvalidated so that a bad row can be fixed."""
    fields = {**row, "target": row["reference"]["text"]}
    return {name: fields[name] for name in EDITABLE}


def _validate_edits(candidate: Candidate, saved: Edits, given: object) -> Edits:
    """Validate edits, and return the fields that differ from the mined item.

    A field that is not `given` stays as `saved`.
    """
    if not isinstance(given, dict) or not given.keys() <= set(EDITABLE):
        raise RaterError(OUT_OF_DATE)
    fields = saved | given
    if len(str(fields)) > MAX_EDIT_CHARS:
        raise RaterError(f"Not saved: the texts are past {MAX_EDIT_CHARS:,} characters in all.")
    if not str(fields.get("target", "as mined") or "").strip():
        raise RaterError("Not saved: the real next turn is empty. Write what is said, or reject.")
    try:
        item = to_item(apply_edits(candidate.row, fields))
    except InputError as error:
        raise RaterError(f"Not saved: {error.problem} Fix: {error.fix}") from None
    mined = _editable_fields(candidate.row)
    read = {**item.inputs, **item.hidden, "target": item.hidden["reference"]}
    return {name: read[name] for name in fields if mined[name] not in (fields[name], read[name])}


def serve_mine_review(review: MiningReview, port: int | None = None) -> RunningPage:
    def on_leave() -> None:
        try:
            if review.behind:
                print_status(exported_text(review.export()))
        except (InputError, OSError) as error:
            print_status(f"error: {error}")

    title, calls, private = "Check mined items", page_calls(review), [review.folder]
    return serve_script(_STATIC, "mined", title, calls, port, private=private, on_leave=on_leave)


def exported_text(done: ExportSummary | None) -> str:
    """Describe an export in one sentence."""
    if done is None:
        return "No decision was made, so nothing was exported."
    if not done.items:
        return f"No item is accepted, so {done.path} holds no dataset."
    unreviewed = f", {done.unreviewed} of them unreviewed" if done.unreviewed else ""
    noun = "item" if done.items == 1 else "items"
    return f"Exported {done.items} {noun} to {done.path}{unreviewed}."


def page_calls(review: MiningReview) -> list[Callable[..., Any]]:
    """Return the functions that the page's script calls."""

    def resume(request: Json) -> Json:
        check_rater_name(request.get("rater"))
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
        candidate = review.candidates[review.position(request.get("token"))]
        shown = {
            "clip": Attachment("video", candidate.clip),
            "target-clip": Attachment("video", candidate.target_clip),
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


def _view(review: MiningReview, position: int) -> Json:
    """Return the page's data for an item or, one past the last, for the end of the list."""
    decided = review.decided()
    verdicts = [decision and decision.verdict for decision in decided]
    view = {"position": position, "verdicts": verdicts, "item": None}
    if position == len(decided):
        return view
    candidate, decision = review.candidates[position], decided[position]
    fields = _editable_fields(apply_edits(candidate.row, decision.edits if decision else {}))
    rejection = None if decision else review.rejection(position)
    ahead = _next_open(decided, position + 1)
    item = {
        "token": review.tokens[position],
        "ahead": review.tokens[ahead] if ahead < len(decided) else None,
        "about": {name: candidate.row.get(name) for name in ("id", "source", "topic", "lang")},
        "doubts": candidate.doubts,
        "replies": {name: each._asdict() for name, each in candidate.replies.items()},
        "fields": fields,
        "mined": _editable_fields(candidate.row),
        "tags": IQ_TAGS,
        "shareable": allows_sharing(fields["licence"] or ""),
        "decision": decision and decision.model_dump(mode="json"),
        "history": [
            {
                **each.model_dump(mode="json"),
                "fields": _editable_fields(apply_edits(candidate.row, each.edits)),
            }
            for each in review.history(position)
        ],
        "rejection": rejection and rejection.model_dump(mode="json"),
        "seen": _decision_digest(decision),
    }
    return {**view, "item": item}
