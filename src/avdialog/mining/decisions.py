"""Reviewers' decisions on mined items (stage 6), in an append-only log."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, model_validator

from avdialog.base.errors import InputError
from avdialog.base.validation import check_format
from avdialog.base.writers import digest, write_error
from avdialog.mining.folder import WORK_DIR, Candidate

FORMAT = 1
LOG = Path(WORK_DIR, "decisions.jsonl")

Reason = Literal["bad_transcript", "wrong_speaker", "not_visual", "quality", "privacy"]
REASONS: tuple[Reason, ...] = get_args(Reason)
#: `target` is the text of the row's `reference`. The others are the row's own fields.
Editable = Literal["target", "history", "role", "persona", "iq_tags", "evidence", "licence"]
EDITABLE: tuple[Editable, ...] = get_args(Editable)
Edits = dict[Editable, Any]
# Renaming a video or stating its licence must not undo its review.
_METADATA_FIELDS = ("source", "licence", "topic", "provenance")


class Decision(BaseModel):
    """One reviewer's acceptance or rejection of a candidate."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    id: str
    #: The digest of the candidate that the reviewer was shown.
    shown: str
    verdict: Literal["accepted", "rejected"]
    reason: Reason | None = None
    #: The new value of each field that differs from the mined one. A rejection keeps them too.
    edits: Edits = {}
    who: str
    when: datetime

    @model_validator(mode="after")
    def _reason_if_rejected(self) -> Self:
        if (self.verdict == "rejected") != (self.reason is not None):
            raise ValueError("a rejection has a reason, and nothing else has one")
        return self


def candidate_digest(candidate: Candidate) -> str:
    """Return a digest of a candidate's content, which changes if it is mined differently."""
    content = {name: value for name, value in candidate.row.items() if name not in _METADATA_FIELDS}
    return digest(json.dumps([content, candidate.doubts], sort_keys=True))


def read_decisions(folder: Path, candidates: Iterable[Candidate]) -> dict[str, Decision]:
    """Return the decision in force on each candidate, by id. Unreviewed ones are absent."""

    marks = {candidate.row["id"]: candidate_digest(candidate) for candidate in candidates}
    return current_decisions(DecisionLog(folder).read(), marks)


def current_decisions(logged: Sequence[Decision], marks: Mapping[str, str]) -> dict[str, Decision]:
    """Return by id the last decision on each item, given its current digest in `marks`."""
    # The log's order counts, not `when`: the reviewers' clocks may differ.
    current = with_kept_edits(each for each in logged if marks.get(each.id) == each.shown)
    last = {each.id: each for each in current}
    # An acceptance lapses if another version of its item has been rejected since.
    rejections = Rejections(logged)
    return {key: each for key, each in last.items() if each.reason or not rejections.of(key)}


def with_kept_edits(logged: Iterable[Decision]) -> list[Decision]:
    """Add to each rejection the edits saved before it, which its log line may omit."""
    saved: dict[str, Edits] = {}
    decisions = []
    for each in logged:
        saved[each.id] = saved.get(each.id, {}) | each.edits if each.reason else each.edits
        decisions.append(each.model_copy(update={"edits": saved[each.id]}))
    return decisions


class Rejections:
    """The rejections that keep items out of the dataset, going by ids alone.

    One for privacy is about the footage, so it also covers what is mined there later, until that
    is accepted. An id starts with its video and the second of its cut.
    """

    def __init__(self, logged: Sequence[Decision]) -> None:
        self._last = {each.id: (line, each) for line, each in enumerate(logged)}
        private = sorted(each for each in self._last.values() if each[1].reason == "privacy")
        self._private = {_cut_position(each.id): (line, each) for line, each in private}

    def of(self, identifier: str) -> Decision | None:
        """Return the rejection in force for an item, or None."""
        entries = [self._last.get(identifier), self._private.get(_cut_position(identifier))]
        _, last = max(filter(None, entries), key=lambda each: each[0], default=(0, None))
        return last if last and last.reason else None

    def is_private(self, identifier: str) -> bool:
        rejection = self.of(identifier)
        return rejection is not None and rejection.reason == "privacy"

    def of_unreviewed(self, identifier: str, mined: Collection[str]) -> Decision | None:
        """Return the rejection for an item whose cut other settings may have moved by a second.

        `mined` are all candidates' ids. If one is at the rejected place, the cut has not moved.
        """
        video, second = _cut_position(identifier)
        near = (self._private.get((video, second + step)) for step in (-1, 1))
        moved = (
            each[1]
            for each in near
            if each and _cut_position(each[1].id) not in map(_cut_position, mined)
        )
        return self.of(identifier) or next(moved, None)


def _cut_position(identifier: str) -> tuple[str, int]:
    """Split an id into its video and the second of its cut.

    >>> _cut_position("0a1b2c3d-00012-4e5f6a7b")
    ('0a1b2c3d', 12)
    """
    match = re.fullmatch(r"(\w+)-(\d{1,9})-\w+", identifier)
    return (match[1], int(match[2])) if match else (identifier, 0)


def apply_edits(row: Mapping[str, Any], edits: Mapping[Editable, Any]) -> dict[str, Any]:
    """Return a copy of a row with a reviewer's edits applied."""
    changed: dict[str, Any] = {**row, **{str(name): value for name, value in edits.items()}}
    if "target" in changed:
        changed["reference"] = {**row["reference"], "text": changed.pop("target")}
    return changed


class DecisionLog:
    """The decision log, safe for several threads and processes. Readers take no lock."""

    def __init__(self, folder: Path) -> None:
        self.path = Path(folder, LOG)

    def read(self) -> list[Decision]:
        try:
            lines = self.path.read_bytes().split(b"\n")
        except FileNotFoundError:
            return []
        if _is_truncated(lines[-1]):
            lines.pop()
        return [self._decode(line, n) for n, line in enumerate(lines, 1) if line.strip()]

    def check(self) -> None:
        """Raise now if a decision could not be saved later."""
        self.read()
        self._append(b"")

    def add(self, decision: Decision, replaces: Decision | None) -> bool:
        """Append a decision durably. Return False, unsaved, if `replaces` is no longer in force."""
        with self._lock():
            now = current_decisions(self.read(), {decision.id: decision.shown}).get(decision.id)
            if now != replaces:
                return False
            self._append(json.dumps(decision.model_dump(mode="json")).encode() + b"\n")
        return True

    def _lock(self) -> Any:
        from filelock import FileLock

        return FileLock(self.path.with_name(".decisions.lock"), is_singleton=True)

    def _append(self, line: bytes) -> None:
        try:
            with self._lock(), self.path.open("a+b") as file:
                file.seek(0)
                tail = file.read().rpartition(b"\n")[2]
                # A truncated line was never reported as saved, so removing it loses no decision.
                if _is_truncated(tail):
                    file.truncate(file.tell() - len(tail))
                elif tail:
                    line = b"\n" + line
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise write_error(self.path, error) from error

    def _decode(self, line: bytes, number: int) -> Decision:
        where = f"{self.path}, line {number}"
        try:
            record = json.loads(line)
            check_format(record, FORMAT, where)
            return Decision.model_validate(record)
        except (ValueError, RecursionError):
            # Passing over it could export an item that it rejects.
            raise InputError(
                f"{where}: not a decision.", "correct that line, or delete it and decide again."
            ) from None


def _is_truncated(tail: bytes) -> bool:
    """Return whether the text after the last newline is an incomplete record."""
    try:
        json.loads(tail)
    except (ValueError, RecursionError):
        return bool(tail)
    return False
