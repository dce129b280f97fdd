"""Checking a reviewer's edits to a mined item, in the words of the review page."""

from collections.abc import Iterator, Mapping
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.benchmarks.partner.data.rows import check_items, to_item
from avdialog.mining.decisions import EDITABLE, Edits, apply_edits
from avdialog.mining.folder import Candidate
from avdialog.mining.records import make_encodable
from avdialog.web.review import OUT_OF_DATE, SEE_TERMINAL, RaterError

MAX_EDIT_CHARS = 200_000


class EditError(RaterError):
    """An edited item is not fit to be accepted. The message starts in lower case."""


def editable_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that a reviewer may change, unvalidated so that a bad row can be fixed."""
    fields = {**row, "target": row["reference"]["text"]}
    return {name: fields[name] for name in EDITABLE}


def validate_edits(candidate: Candidate, saved: Edits, given: object) -> Edits:
    """Return the fields that differ from the mined item. Raise if `data check` would fault them.

    A field that is not `given` stays as `saved`.
    """
    if not isinstance(given, dict) or not given.keys() <= set(EDITABLE):
        raise RaterError(OUT_OF_DATE)
    fields = saved | given
    if len(str(fields)) > MAX_EDIT_CHARS:
        raise EditError(f"the texts are past {MAX_EDIT_CHARS:,} characters in all.")
    row = apply_edits(candidate.row, fields)
    try:
        problem = next(_problems(editable_fields(row), row["cut_s"]), None)
    except (AttributeError, IndexError, KeyError, TypeError):  # the page sends no such shape
        raise RaterError(OUT_OF_DATE) from None
    if problem:
        raise EditError(problem)
    try:
        item = to_item(row)
        if finding := next(check_items([item], {}), None):
            raise InputError(finding.problem, finding.fix)
    except InputError as error:
        # Its words are those of a dataset's files.
        print_status(f"error: {error.at(row['id'])}")
        raise EditError(f"this would not be a valid item. {SEE_TERMINAL}") from None
    mined = editable_fields(candidate.row)
    read = {**item.inputs, **item.hidden, "target": item.hidden["reference"]}
    return {name: read[name] for name in fields if mined[name] not in (fields[name], read[name])}


def _problems(fields: Mapping[str, Any], cut: float) -> Iterator[str]:
    """Yield the mistakes that can be made on the page, from its top down."""
    history, evidence = fields["history"], fields["evidence"]
    spoken = {f"turn {n}": turn["text"] for n, turn in enumerate(history, 1)}
    spoken["the next turn"] = fields["target"]
    for name, text in spoken.items():
        if not text.strip():
            yield f"{name} is empty. Write what is said, or reject the item."
    if (speaker := history[-1]["speaker"]) == fields["role"]:
        yield (
            f"{speaker} speaks both turn {len(history)} and the next turn, so there is nobody to "
            "answer. Change one of the two speakers, or reject the item."
        )
    if not fields["iq_tags"]:
        yield "no skill is ticked. Tick at least one, or reject the item."
    facts = {f"evidence {n}": each["fact"] for n, each in enumerate(evidence, 1)}
    for (name, text), each in zip(facts.items(), evidence, strict=True):
        if not text.strip():
            yield f"{name} is empty. Write what is seen, or remove it."
        if each["time_s"] is None or not 0 <= each["time_s"] < cut:
            yield f"{name} needs a second from 0 to before {cut:g}, where the model's clip ends."
    others = {"the persona": fields["persona"], "the licence": fields["licence"]}
    for name, text in (spoken | facts | others).items():
        if text and make_encodable(text) != text:
            yield f"{name} has a character that cannot be stored. Type it again."
