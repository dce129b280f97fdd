"""From a task's replies and verdicts to its statistics, under either set of rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from avdialog.benchmarks.avi.fense import FENSE
from avdialog.benchmarks.avi.rewrite import REWRITE, as_official
from avdialog.benchmarks.avi.schemes.caption import caption_statistics, caption_view
from avdialog.benchmarks.avi.schemes.case import (
    END_OF_TEXT,
    Case,
    SchemeScorer,
    counted,
    crashes,
    positions,
)
from avdialog.benchmarks.avi.schemes.choice import choice_views, tally
from avdialog.benchmarks.avi.schemes.counting import counting_statistics, counting_view
from avdialog.benchmarks.avi.schemes.grounding import grounding_statistics, grounding_views
from avdialog.benchmarks.avi.schemes.localization import localization_statistics, localization_views
from avdialog.benchmarks.avi.schemes.retrieval import retrieval_statistics, retrieval_view
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.shown import Reading
from avdialog.data.items import Item
from avdialog.runs.journal import Line
from avdialog.scoring.answers import is_status
from avdialog.scoring.detections import has_y_first
from avdialog.scoring.statistics import Statistics

_SCHEMES: Mapping[str, SchemeScorer] = {
    "choice": tally,
    "counting": counting_statistics,
    "localization": localization_statistics,
    "grounding": grounding_statistics,
    "retrieval": retrieval_statistics,
    "caption": caption_statistics,
}
_VIEWS = {
    "counting": counting_view,
    "retrieval": retrieval_view,
    "caption": caption_view,
}
#: For schemes in which one reply affects how another is parsed.
_TASK_VIEWS = {
    "choice": choice_views,
    "localization": localization_views,
    "grounding": grounding_views,
}


def task_statistics(
    task: str, items: Sequence[Item], evidence: Evidence, strict: bool
) -> Statistics:
    """Score one task's replies and verdicts under the strict or the official rules."""
    replies, notes = (
        _pair_replies(task, items, evidence, strict)
        if evidence.imported
        else (evidence.replies, [])
    )
    cases = [_build_case(item, replies.get(item.key), evidence, strict) for item in items]
    statistics = _SCHEMES[TASKS[task].scheme](cases, strict)
    statistics.notes += notes
    missing = [
        item.key
        for item in items
        if evidence.imported
        and item.key not in evidence.left_out
        and item.key not in evidence.forfeited
        and not item.hidden.get("void")
        and (item.key not in replies or replies[item.key].output["text"] is None)
    ]
    statistics.counts["missing"] = len(missing)
    if missing:
        rule = "count as wrong" if strict else "follow the official rule, which can raise a score"
        statistics.notes.append(f"missing replies {rule} ({positions(missing)})")

    rewritten = REWRITE in evidence.verdicts and TASKS[task].rewritten
    not_text = [key for key in replies if evidence.imported and replies[key].output.get("not_text")]
    if task == "AVC" and FENSE not in evidence.verdicts:
        statistics.unscored = evidence.unavailable.get(FENSE, "FENSE has not been run")
    elif strict and not_text:
        statistics.notes.append(
            f"replies that are not text were read as JSON ({positions(not_text)})"
        )
    elif not strict:
        inline = [c.item.key for c in counted(cases, strict) if c.item.hidden.get("inline_options")]
        statistics.unscored = (
            crashes('"predict" is not a string', [] if rewritten else not_text)
            or crashes('"options" is an inline list', inline)
            or statistics.unscored
            or crashes("all replies are missing", [] if statistics.groups else missing)
        )
    return statistics


def task_readings(
    task: str, items: Sequence[Item], evidence: Evidence, strict: bool
) -> dict[str, Reading]:
    """Return the report's view of each reply to one task, by item key."""
    replies = (
        _pair_replies(task, items, evidence, strict)[0] if evidence.imported else evidence.replies
    )
    cases = [_build_case(item, replies.get(item.key), evidence, strict) for item in items]
    if (scheme := TASKS[task].scheme) in _TASK_VIEWS:
        found = _TASK_VIEWS[scheme](cases, strict)
    else:
        found = {case.item.key: _VIEWS[scheme](case, strict) for case in counted(cases, strict)}
    for key in found:
        if evidence.imported and key in replies and (other := replies[key].key) != key:
            remark = f"The official rules score this row on the reply to {other}."
            found[key] = replace(found[key], remark=remark)
    return found


def _pair_replies(
    task: str, items: Sequence[Item], evidence: Evidence, strict: bool
) -> tuple[Mapping[str, Line], list[str]]:
    """Return the saved reply that each row is scored on, and the report's notes on the pairing."""
    prefixes = tuple(f"{folder}/" for folder in TASKS[task].folders)
    lines = {key: evidence.replies[key] for key in evidence.replies if key.startswith(prefixes)}
    paired = {item.key: lines[item.key] for item in items if item.key in lines}
    notes = []
    if extra := [key for key in lines if key not in paired]:
        notes.append(f"there are more predictions than rows ({positions(extra)})")
    slots = {line.output["slot"]: line for line in lines.values() if "slot" in line.output}
    if slots and not strict:
        shifted = {item.key: slots[slot] for slot, item in enumerate(items) if slot in slots}
        if any(line.key != key for key, line in shifted.items()):
            notes.append(
                "VSQA_I's predictions and rows differ in number, so the official rules pair "
                "VSQA_V's with the wrong rows"
            )
            paired = shifted
    return paired, notes


def _build_case(item: Item, line: Line | None, evidence: Evidence, strict: bool) -> Case:
    """Return an item with the reply text that the chosen rules score."""
    if item.key in evidence.left_out:
        return Case(item, None, left_out=True)
    if item.key in evidence.forfeited:
        return Case(item, None, forfeited=True)
    if line is None:
        return Case(item, None)
    text = line.output["text"]
    if REWRITE in evidence.verdicts and TASKS[item.task].rewritten:
        if strict and item.task in ("AVL", "AVLG") and has_y_first(text or ""):
            # Rewriting keeps the numbers, and loses the key that orders them.
            return Case(item, text)
        verdict = evidence.verdicts[REWRITE].get(line.key)
        text = verdict.output["text"] if verdict else None
        return Case(item, text if strict else as_official(text, item.task))
    # A caption is scored unparsed, so status messages have to be filtered out here.
    if strict and TASKS[item.task].scheme == "caption" and is_status(text or ""):
        return Case(item, "")
    if text is not None and not strict:
        written = line.output.get("raw", text) if evidence.saved else text
        text = written.replace(END_OF_TEXT, "")
    measured = evidence.verdicts.get(FENSE, {}).get(item.key)
    return Case(item, text, verdict=measured.output if measured else None)
