"""Stage 6: the page on which people accept, edit or reject mined items.

Its script draws what these functions return. Media goes inside a response, and text is never
markup.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.media.decoder import check_decoder
from avdialog.mining.decisions import (
    REASONS,
    Decision,
    DecisionLog,
    Rejections,
    apply_edits,
    candidate_digest,
    current_decisions,
    with_kept_edits,
)
from avdialog.mining.edits import EditError, editable_fields, validate_edits
from avdialog.mining.export import (
    ExportSummary,
    allows_sharing,
    apply_decisions,
    export,
    has_unexported_decisions,
)
from avdialog.mining.folder import Candidate, MiningFolder
from avdialog.mining.models import RUBRIC
from avdialog.models.base import Attachment
from avdialog.web.review import (
    OUT_OF_DATE,
    Json,
    PageCall,
    RaterError,
    check_rater_name,
    draft_fields,
    find_position,
    media_section,
    page_call,
    serve_review_page,
)
from avdialog.web.server import RunningPage

_CONFLICT = (
    "Not saved: someone has just decided on this item. Any edits of theirs are now shown with "
    "yours. Check it, and decide again."
)
_CHANGED = "mining has run again, and has changed this item's licence, source or topic."
_GONE = "mining has run again, and that item no longer exists as it was."
_STATIC = Path(__file__).with_name("static")


class MiningReview:
    """A review of a mining folder's candidates.

    Decisions are kept only in the log, so that tabs, reviewers and restarts agree.
    """

    def __init__(self, folder: Location, *, unreviewed: bool = False) -> None:
        self.folder = Path(folder).expanduser()
        self.unreviewed = unreviewed
        #: Held while positions are in use, since `refresh` moves them.
        self.lock = threading.Lock()
        self._mine = MiningFolder.open(self.folder)
        self._stamp = [""]
        self.refresh()
        if not self.candidates:
            raise InputError(
                f"{folder} has no item to review.",
                "run `avdialog mine` through stage 5. Its funnel says what was dropped, and why.",
            )
        check_decoder()
        self.log = DecisionLog(self.folder)
        self.log.check()
        apply_decisions(self.folder)
        #: Whether a decision was made here since the last export.
        self.behind = False
        self._has_decided = False

    def refresh(self) -> None:
        """Read the candidates again if `mine` has written since."""
        stamp = self._mine.stamp()
        if stamp == self._stamp:
            return
        if stamp[0] != self._stamp[0]:
            self._mine = MiningFolder.open(self.folder)
        self.candidates = sorted(self._mine.candidates(), key=lambda each: not each.doubts)
        #: Each candidate's id on the page, which differs between versions of a candidate.
        self.tokens = [candidate_digest(each) for each in self.candidates]
        self._marks = {c.row["id"]: t for c, t in zip(self.candidates, self.tokens, strict=True)}
        self._stamp = stamp

    def find(self, wanted: object) -> int | None:
        """Return the position of the candidate with this id, token or number, or None."""
        names = {name: n for n, pair in enumerate(self._marks.items()) for name in pair}
        return find_position(wanted, names, len(self.tokens))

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
            raise RaterError(OUT_OF_DATE)
        before = self.decided()[position]
        edits = dict(before.edits) if before else {}
        if reason is None:
            edits = validate_edits(candidate, edits, fields)
        else:
            with suppress(RaterError):  # A bad edit must not stand in the way of a rejection.
                edits |= validate_edits(candidate, edits, fields)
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
        validate_edits(self.candidates[position], {}, fields)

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


def _version(candidate: Candidate) -> str:
    """Return a digest that also covers what a token leaves out, such as the licence."""
    return digest([candidate.row[name] for name in ("source", "licence", "topic")])


def serve_mine_review(review: MiningReview, port: int | None = None) -> RunningPage:
    def on_leave() -> None:
        try:
            if review.behind:
                print_status(exported_text(review.export()))
        except (InputError, OSError) as error:
            print_status(f"error: {error}")

    title, calls, private = "Check mined items", page_calls(review), [review.folder]
    return serve_review_page(
        _STATIC, "mined", title, calls, port, private=private, on_leave=on_leave
    )


def exported_text(done: ExportSummary | None) -> str:
    """Describe an export in one sentence."""
    if done is None:
        return "No decision was made, so nothing was exported."
    if not done.items:
        return f"No item is accepted, so {done.path} holds no dataset."
    unreviewed = f", {done.unreviewed} of them unreviewed" if done.unreviewed else ""
    noun = "item" if done.items == 1 else "items"
    return f"Exported {done.items} {noun} to {done.path}{unreviewed}."


def page_calls(review: MiningReview) -> list[PageCall]:
    """Return the functions that the page's script calls."""

    def up_to_date(call: PageCall) -> PageCall:
        @wraps(call)
        def locked(request: Json) -> Json:
            with review.lock:
                review.refresh()
                labels = {token: str(n) for n, token in enumerate(review.tokens, 1)}
                return draft_fields(request, labels) | call(request)

        return locked

    def first_open() -> Json:
        return _view(review, _next_open(review.decided(), 0))

    @up_to_date
    def resume(request: Json) -> Json:
        if not (wanted := request.get("case")):
            return first_open()
        if (position := review.find(wanted)) is None:
            return {**first_open(), "warning": "The item in the address is not in this folder."}
        return _view(review, position)

    @up_to_date
    def show(request: Json) -> Json:
        position, total = request.get("position"), len(review.candidates)
        if "case" in request and (position := review.find(request["case"])) is None:
            raise RaterError(f"There is no such item. Give a number from 1 to {total}, or an id.")
        return _view(review, position if type(position) is int and 0 <= position < total else total)

    @up_to_date
    def watch(request: Json) -> Json:
        """Return the view of the item that a page shows, with a warning if `mine` changed it."""
        if not (token := request.get("token")):
            return _view(review, len(review.candidates))
        if token not in review.tokens:
            return {**first_open(), "warning": f"Note: {_GONE} This is another."}
        position = review.position(token)
        if request.get("version") != _version(review.candidates[position]):
            return {**_view(review, position), "warning": f"Note: {_CHANGED}"}
        return _view(review, position)

    @up_to_date
    def decide(request: Json) -> Json:
        if request.get("token") not in review.tokens:
            return {**first_open(), "warning": f"Not saved: {_GONE} This is another."}
        position = review.position(request["token"])
        if request.get("version") != _version(review.candidates[position]):
            warning = f"Not saved: {_CHANGED} Check it, and decide again."
            return {**_view(review, position), "warning": warning}
        try:
            saved = review.decide(*map(request.get, ("rater", "token", "reason", "fields", "seen")))
        except EditError as error:
            raise RaterError(f"Not saved: {error}") from None
        if not saved:
            return {**_view(review, position), "warning": _CONFLICT}
        view = {**_view(review, _next_open(review.decided(), position + 1)), "edits_saved": True}
        if request.get("reason"):
            try:
                review.check_edits(position, request.get("fields") or {})
            except RaterError as error:
                warning = f"Item {position + 1} is rejected, without your latest edits: {error}"
                view |= {"edits_saved": False, "warning": warning}
        # Other programs read the dataset without the log, so private footage goes at once.
        if request.get("reason") == "privacy":
            try:
                review.withdraw_rejected()
            except InputError as error:
                view["warning"] = f"Rejected, but still in the dataset's files: {error}"
        return view

    def clips(request: Json) -> Json:
        with review.lock:
            candidate = review.candidates[review.position(request.get("token"))]
        shown = {
            "clip": Attachment("video", candidate.clip),
            "target-clip": Attachment("video", candidate.target_clip),
        }
        return {name: media_section(each) for name, each in shown.items()}

    def publish(request: Json) -> Json:
        return {"text": exported_text(review.export())}

    return [page_call(call, str) for call in (resume, show, watch, decide, clips, publish)]


def _next_open(decided: Sequence[Decision | None], start: int) -> int:
    return next((n for n in range(start, len(decided)) if not decided[n]), len(decided))


def _view(review: MiningReview, position: int) -> Json:
    """Return the page's data for an item or, one past the last, for the end of the list."""
    decided = review.decided()
    verdicts = [decision and decision.verdict for decision in decided]
    folder = digest(str(review.folder.resolve()))
    view = {"position": position, "verdicts": verdicts, "folder": folder, "item": None}
    if position == len(decided):
        return view
    candidate, decision = review.candidates[position], decided[position]
    fields = editable_fields(apply_edits(candidate.row, decision.edits if decision else {}))
    rejection = None if decision else review.rejection(position)
    ahead = _next_open(decided, position + 1)
    (criterion,) = RUBRIC.criteria.values()
    item = {
        "token": review.tokens[position],
        "version": _version(candidate),
        "ahead": review.tokens[ahead] if ahead < len(decided) else None,
        "about": {name: candidate.row.get(name) for name in ("id", "source", "topic", "lang")},
        "doubts": candidate.doubts,
        "replies": {
            name: {**each._asdict(), "level": criterion.levels[each.score - 1]}
            for name, each in candidate.replies.items()
        },
        "fields": fields,
        "mined": editable_fields(candidate.row),
        "tags": IQ_TAGS,
        "shareable": allows_sharing(fields["licence"] or ""),
        "decision": decision and decision.model_dump(mode="json"),
        "history": [
            {
                **each.model_dump(mode="json"),
                "fields": editable_fields(apply_edits(candidate.row, each.edits)),
            }
            for each in review.history(position)
        ],
        "rejection": rejection and rejection.model_dump(mode="json"),
        "seen": _decision_digest(decision),
    }
    return {**view, "item": item}
