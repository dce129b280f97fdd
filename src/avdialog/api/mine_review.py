"""The state behind the review page of a mining folder."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from avdialog.api import Location
from avdialog.api.raters import OUT_OF_DATE, RaterError, person
from avdialog.base.errors import InputError
from avdialog.base.writing import digest
from avdialog.benchmarks.partner.rows import to_item
from avdialog.media.decoder import check_decoder
from avdialog.mining.export import Exported, apply_decisions, export, lacks_decisions
from avdialog.mining.folder import Candidate, Mine
from avdialog.mining.review import (
    EDITABLE,
    REASONS,
    Decision,
    Edits,
    Log,
    Rejections,
    edited,
    mark,
    standing,
    with_kept_edits,
)

MAX_EDIT_CHARS = 200_000


class MineReview:
    """A review of a mining folder's candidates.

    Decisions are kept only in the log, so that tabs, reviewers and restarts agree.
    """

    def __init__(self, folder: Location, *, unreviewed: bool = False) -> None:
        self.folder = Path(folder).expanduser()
        self.unreviewed = unreviewed
        found = Mine.open(self.folder).candidates()
        if not found:
            raise InputError(
                f"{folder} has no item to review.",
                "run `avdialog mine` through stage 5. Its funnel says what was dropped, and why.",
            )
        check_decoder()
        self.candidates = sorted(found, key=lambda each: not each.doubts)
        #: Each candidate's id on the page, which differs between versions of a candidate.
        self.tokens = [mark(each) for each in self.candidates]
        self._marks = {c.row["id"]: t for c, t in zip(self.candidates, self.tokens, strict=True)}
        self.log = Log(self.folder)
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
        found = standing(self.log.read(), self._marks)
        return [found.get(each.row["id"]) for each in self.candidates]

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
                "who": person(who),
                "when": datetime.now(UTC),
            }
        )
        saved = stamp(before) == seen and self.log.add(decision, replaces=before)
        self.behind |= saved
        self._has_decided |= saved
        return saved

    def check_edits(self, position: int, fields: object) -> None:
        """Raise if `fields` would not make a valid item."""
        _validate_edits(self.candidates[position], {}, fields)

    def withdraw_rejected(self) -> None:
        """Take rejected items out of the dataset now, and add nothing to it."""
        apply_decisions(self.folder)

    def export(self) -> Exported:
        """Export the accepted items. Unreviewed items that the dataset has stay in it."""
        self.behind = False
        try:
            return export(Mine.open(self.folder), unreviewed=self.unreviewed or None)
        except BaseException:
            self.behind = True
            raise

    def finish(self) -> Exported | None:
        """Export at the end of the review, or return None if nothing calls for it."""
        if self._has_decided or self.unreviewed or lacks_decisions(Mine.open(self.folder)):
            return self.export()
        return None


def stamp(decision: Decision | None) -> str | None:
    """Return a digest of a decision, with which the page detects concurrent decisions."""
    return digest(decision.model_dump(mode="json")) if decision else None


def editable(row: Mapping[str, Any]) -> dict[str, Any]:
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
        item = to_item(edited(candidate.row, fields))
    except InputError as error:
        raise RaterError(f"Not saved: {error.problem} Fix: {error.fix}") from None
    mined = editable(candidate.row)
    read = {**item.inputs, **item.hidden, "target": item.hidden["reference"]}
    return {name: read[name] for name in fields if mined[name] not in (fields[name], read[name])}
