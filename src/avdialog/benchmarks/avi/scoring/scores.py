"""AVI-Bench's task scores, aggregates, report views and random baseline."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from avdialog.benchmarks.avi.judges import FENSE, REWRITE, as_official
from avdialog.benchmarks.avi.scoring import boxes, caption, choice, counting, retrieval
from avdialog.benchmarks.avi.scoring.case import (
    ScoringCase,
    counted_cases,
    format_keys,
    official_crash_reason,
)
from avdialog.benchmarks.avi.tasks import STAGES, TASKS, candidates_column
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.views import MediaHighlight, PredictionView, ReferenceView
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.answers import is_status
from avdialog.scoring.boxes import from_xywh, scale_box
from avdialog.scoring.statistics import Estimate, Statistics, mean_of, ratio
from avdialog.scoring.structured_answers import has_y_first

#: By scheme: the functions that give a task's statistics, and the views of its replies.
_SCHEMES = {
    "choice": (choice.choice_statistics, choice.choice_views),
    "counting": (counting.counting_statistics, counting.counting_views),
    "localization": (boxes.localization_statistics, boxes.localization_views),
    "grounding": (boxes.grounding_statistics, boxes.grounding_views),
    "retrieval": (retrieval.retrieval_statistics, retrieval.retrieval_views),
    "caption": (caption.caption_statistics, caption.caption_views),
}
_END_OF_TEXT = "<|endoftext|>"
AUDIO_DOMINANT = ("AMIC", "VAR", "AVH")
VISUAL_DOMINANT = ("VMIC", "AVR", "VAH")

# A guess that abstains would set the chance level too low.
_ABSTENTIONS = {"not sure", "no available option", "no availabel option"}
_CAPTIONS = (
    "Something moves while a sound plays.",
    "A person speaks as something makes a noise.",
    "Several things can be seen and heard.",
)
_YES_NO = ("is", "are", "can", "do", "does", "did", "was", "were", "has", "have")


def task_statistics(
    task: str, items: Sequence[Item], outputs: TrialOutputs, strict: bool
) -> Statistics:
    """Score one task's replies and verdicts under the strict or the official rules."""
    replies, notes = _pair_replies(task, items, outputs, strict)
    cases = [_build_case(item, replies.get(item.key), outputs, strict) for item in items]
    statistics_of, _ = _SCHEMES[TASKS[task].scheme]
    statistics = statistics_of(cases, strict)
    statistics.notes += notes
    missing = [
        item.key
        for item in items
        if outputs.imported
        and item.key not in outputs.left_out
        and item.key not in outputs.forfeited
        and not item.hidden.get("void")
        and (item.key not in replies or replies[item.key].output["text"] is None)
    ]
    statistics.counts["missing"] = len(missing)
    if missing:
        rule = "count as wrong" if strict else "follow the official rule, which can raise a score"
        statistics.notes.append(f"missing replies {rule} ({format_keys(missing)})")

    rewritten = REWRITE in outputs.verdicts and TASKS[task].rewritten
    not_text = [key for key in replies if outputs.imported and replies[key].output.get("not_text")]
    if task == "AVC" and FENSE not in outputs.verdicts:
        statistics.unscored = outputs.unavailable.get(FENSE, "FENSE has not been run")
    elif strict and not_text:
        statistics.notes.append(
            f"replies that are not text were read as JSON ({format_keys(not_text)})"
        )
    elif not strict:
        counted = (case.item for case in counted_cases(cases, strict))
        inline = [item.key for item in counted if item.hidden.get("inline_options")]
        all_missing = [] if statistics.groups else missing
        statistics.unscored = (
            official_crash_reason('"predict" is not a string', [] if rewritten else not_text)
            or official_crash_reason('"options" is an inline list', inline)
            or statistics.unscored
            or official_crash_reason("all replies are missing", all_missing)
        )
    return statistics


def prediction_views(
    task: str, items: Sequence[Item], outputs: TrialOutputs, strict: bool
) -> dict[str, PredictionView]:
    """Return the report's view of each reply to one task, by item key."""
    replies, _ = _pair_replies(task, items, outputs, strict)
    cases = [_build_case(item, replies.get(item.key), outputs, strict) for item in items]
    _, views_of = _SCHEMES[TASKS[task].scheme]
    views = views_of(cases, strict)
    for key in views:
        if outputs.imported and key in replies and (other := replies[key].key) != key:
            remark = f"The official rules score this row on the reply to {other}."
            views[key] = replace(views[key], remark=remark)
    return views


def _pair_replies(
    task: str, items: Sequence[Item], outputs: TrialOutputs, strict: bool
) -> tuple[Mapping[str, JournalRecord], list[str]]:
    """Return the reply that each row is scored on, and the report's notes on the pairing."""
    if not outputs.imported:
        return outputs.replies, []
    prefixes = tuple(f"{folder}/" for folder in TASKS[task].folders)
    records = {key: outputs.replies[key] for key in outputs.replies if key.startswith(prefixes)}
    paired = {item.key: records[item.key] for item in items if item.key in records}
    notes = []
    if extra := [key for key in records if key not in paired]:
        notes.append(f"there are more predictions than rows ({format_keys(extra)})")
    slots = {r.output["slot"]: r for r in records.values() if "slot" in r.output}
    if slots and not strict:
        shifted = {item.key: slots[slot] for slot, item in enumerate(items) if slot in slots}
        if any(record.key != key for key, record in shifted.items()):
            notes.append(
                "VSQA_I's predictions and rows differ in number, so the official rules pair "
                "VSQA_V's with the wrong rows"
            )
            paired = shifted
    return paired, notes


def _build_case(
    item: Item, record: JournalRecord | None, outputs: TrialOutputs, strict: bool
) -> ScoringCase:
    """Return an item with the reply text that the chosen rules score."""
    if item.key in outputs.left_out:
        return ScoringCase(item, None, left_out=True)
    if item.key in outputs.forfeited:
        return ScoringCase(item, None, forfeited=True)
    if record is None:
        return ScoringCase(item, None)
    text = record.output["text"]
    if REWRITE in outputs.verdicts and TASKS[item.task].rewritten:
        if strict and item.task in ("AVL", "AVLG") and has_y_first(text or ""):
            # Rewriting keeps the numbers, and loses the key that orders them.
            return ScoringCase(item, text)
        verdict = outputs.verdicts[REWRITE].get(record.key)
        text = verdict.output["text"] if verdict else None
        return ScoringCase(item, text if strict else as_official(text, item.task))
    # A caption is scored unparsed, so status messages have to be filtered out here.
    if strict and TASKS[item.task].scheme == "caption" and is_status(text or ""):
        return ScoringCase(item, "")
    if text is not None and not strict:
        written = record.output.get("raw", text) if outputs.saved else text
        text = written.replace(_END_OF_TEXT, "")
    measured = outputs.verdicts.get(FENSE, {}).get(item.key)
    return ScoringCase(item, text, verdict=measured.output if measured else None)


def aggregates(scores: Mapping[str, Estimate], *, dominant: bool) -> dict[str, Estimate | None]:
    """Return the stage means, overall score and levels L1 to L4; None where a task is missing."""
    summary = {stage: mean_of(scores, tasks) for stage, tasks in STAGES.items()}
    stages = {stage: mean for stage, mean in summary.items() if mean is not None}
    audio, visual = mean_of(scores, AUDIO_DOMINANT), mean_of(scores, VISUAL_DOMINANT)
    first = mean_of(stages, list(STAGES)[:3])
    summary |= {"overall": mean_of(stages, list(STAGES)), "L1": first}
    summary |= dict.fromkeys(("L2", "L3", "L4"))
    if first is not None and audio is not None and visual is not None:
        summary["L2"] = second = _balance(audio, visual) * first
        summary["L3"] = third = second * _stage_factor(stages)
        if "sensation" in stages:
            unfamiliar = _balance(scores["ASQA"], scores["VSQA"]) * stages["sensation"]
            summary["L4"] = ratio(2 * third * unfamiliar, third + unfamiliar)
    return summary | ({"audio_dominant": audio, "visual_dominant": visual} if dominant else {})


def _balance(first: Estimate, second: Estimate) -> Estimate:
    """Return 1 - |x - y| / (x + y), or 0 when both are 0."""
    return ratio(2 * np.minimum(first, second), first + second)


def _stage_factor(stages: Mapping[str, Estimate]) -> Estimate:
    """Return a penalty below 1 if reasoning exceeds the weaker of the two stages under it."""
    lead = stages["reasoning"] - np.minimum(stages["perception"], stages["understanding"])
    return 1 - 0.5 * ratio(np.maximum(lead, 0), stages["reasoning"])


def reference_view(item: Item) -> ReferenceView:
    """Return an item's reference answer for display, with its boxes or candidates marked."""
    label = item.hidden["label"]
    tag = ", ".join(str(part) for part in map(item.hidden.get, ("subtask", "difficulty")) if part)
    match TASKS[item.task].scheme:
        case "counting":
            counts = ", ".join(f"{n} × {kind}" for kind, n in label.items())
            return ReferenceView(counts or "none", tag, plain=json.dumps(label, ensure_ascii=False))
        case "caption":
            return ReferenceView("\n".join(caption.reference_captions(label)), tag)
        case "retrieval":
            marks = [MediaHighlight(candidates_column(item.task), index) for index in label]
            return ReferenceView(str(label), tag, marks)
        case "choice":
            if item.hidden.get("void"):
                return ReferenceView("none: a void check", tag, plain="")
            return ReferenceView(str(label), tag)
    scale = [1 / side for side in label["original_wh"]]
    shown = {name: scale_box(from_xywh(box), *scale) for name, box in label["bbox"].items() if box}
    rounded = {name: [round(edge, 4) for edge in box] for name, box in shown.items()}
    plain = json.dumps({name: rounded.get(name) for name in label["bbox"]}, ensure_ascii=False)
    if item.task == "AVL":
        marks = [MediaHighlight("images", 0, box, name) for name, box in shown.items()]
        return ReferenceView(", ".join(shown) or "none", tag, marks, plain)
    frames = (n for n in range(len(item.inputs["images"])) if f"frame_{n}" in shown)
    marks = [MediaHighlight("images", n, shown[f"frame_{n}"]) for n in frames]
    return ReferenceView(f"boxed in {len(shown)} of {len(label['bbox'])} frames", tag, marks, plain)


def random_reply(item: Item, rng: random.Random) -> str:
    """Return a random well-formed reply in the bare format, which both sets of rules parse."""
    options = dict.fromkeys(item.inputs["options"] or ())
    names = [name for name in options if name not in _ABSTENTIONS]
    match TASKS[item.task].scheme:
        case "choice":
            return rng.choice(names or _open_answers(item.inputs["text"] or ""))
        case "counting":
            kinds = rng.sample(names, min(len(names), rng.randint(1, 3)))
            return str({kind: rng.randint(1, 3) for kind in kinds})
        case "localization":
            return str({f"{rng.choice(names or ['object'])}_1": _random_box(rng)})
        case "grounding":
            box = _random_box(rng)
            return str({f"frame_{number}": box for number in range(len(item.inputs["images"]))})
        case "retrieval":
            candidates = len(item.inputs[candidates_column(item.task)])
            return str(rng.sample(range(candidates), min(candidates, rng.randint(0, 3))))
        case "caption":
            return rng.choice(_CAPTIONS)


def _open_answers(question: str) -> list[str]:
    if question.lower().partition(" ")[0] in _YES_NO:
        return ["yes", "no"]
    return [str(count) for count in range(1, 6)]


def _random_box(rng: random.Random) -> list[float]:
    (left, right), (top, bottom) = (sorted((rng.random(), rng.random())) for _ in range(2))
    return [round(edge, 3) for edge in (left, top, right, bottom)]
