"""What can be wrong with rows that are well-formed."""

from collections.abc import Iterator, Mapping, Sequence

from avdialog.benchmarks.partner.marks import is_right
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE
from avdialog.data.check import Finding, MediaFacts
from avdialog.data.items import Item
from avdialog.scoring.answers import names

# Seconds by which a picture may end before its sound, as it does in many files.
_SLACK = 0.25
_TWIN_FIELDS = ("history", "role", "persona", "cut_s")
_MIN_ITEMS_FOR_BIAS = 8


def findings(items: Sequence[Item], media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    """Yield the problems in one task's well-formed items."""
    twins: dict[str, list[Item]] = {}
    for item in items:
        yield from _input_findings(item, media.get(item.inputs["video"]))
        if item.hidden:
            yield from _answer_findings(item)
            yield from _evidence_findings(item)
            if item.hidden["twin"]:
                twins.setdefault(item.hidden["twin"], []).append(item)
    for name, pair in twins.items():
        yield from _twin_findings(name, pair)
    if items and items[0].hidden:
        yield from _label_findings(items)


def _input_findings(item: Item, video: MediaFacts | None) -> Iterator[Finding]:
    cut, role = item.inputs["cut_s"], item.inputs["role"]
    if video and not video.has_sound:
        cause = "its video has no sound, so the model would not hear the conversation."
        yield Finding(item, cause, "use a copy that has the sound track.")
    if video and video.duration < cut - _SLACK:
        cause = f"its video ends at {video.duration:.2f} s, before the cut at {cut} s."
        yield Finding(item, cause, "give times in seconds from this video's start.")
    if item.inputs["history"][-1]["speaker"] == role:
        cause = f"{role[:80]} has the role and also the last turn, so there is nobody to answer."
        yield Finding(item, cause, 'check "role".', serious=False)


def _answer_findings(item: Item) -> Iterator[Finding]:
    checks, reference = item.hidden["checks"], item.hidden["reference"]
    if not checks:
        return
    accept, reject = checks["accept"], checks["reject"]
    if reference and not is_right(reference, item):
        cause = "its own reference fails its checks, so a right reply may too."
        yield Finding(item, cause, 'correct "accept" or "reject".', serious=False)
    texts = [item.inputs["persona"], *(turn["text"] for turn in item.inputs["history"])]
    if any(names(text, accept) and not names(text, reject) for text in texts):
        cause = "its history or persona names the answer, so the picture may not be needed."
        yield Finding(item, cause, "reword it, or check another value.", serious=False)
    elif names(texts[-1], reject):
        cause = (
            "its last turn names a rejected value, so a reply that echoes it may count as wrong."
        )
        yield Finding(item, cause, 'take that value out of "reject".', serious=False)


def _evidence_findings(item: Item) -> Iterator[Finding]:
    history = item.inputs["history"]
    if item.task != EARLY_EVIDENCE:
        return
    times = [fact["time_s"] for fact in item.hidden["evidence"]]
    if len(history) < 2 or not times or max(times) >= history[1]["start"]:
        cause = f"an item of {EARLY_EVIDENCE} has its evidence before its second turn, unlike this."
        yield Finding(item, cause, 'correct "evidence", or leave out "task".', serious=False)


def _twin_findings(name: str, pair: Sequence[Item]) -> Iterator[Finding]:
    if len(pair) != 2:
        cause = f'the twin "{name[:80]}" is on {len(pair)} of the rows, not on 2.'
        yield Finding(pair[0], cause, 'give each pair its own "twin".', serious=len(pair) > 2)
        return
    first, second = pair
    if first.group != second.group:
        cause = f"its twin {first.key} is in another group, so they are not sampled together."
        yield Finding(second, cause, 'give both one "group_id".')
    if first.inputs["video"] == second.inputs["video"]:
        yield Finding(second, f"its twin {first.key} has the same video.", "correct the path.")
    if differing := [
        field for field in _TWIN_FIELDS if first.inputs[field] != second.inputs[field]
    ]:
        cause = f'its twin {first.key} has another "{differing[0]}", which tells them apart.'
        yield Finding(second, cause, "let twins differ only in picture and answer.")
    ours, theirs = first.hidden["checks"], second.hidden["checks"]
    if ours and theirs and not (_rejects(ours, theirs) or _rejects(theirs, ours)):
        cause = f"one reply can pass both its checks and those of its twin {first.key}."
        yield Finding(second, cause, 'put what each accepts into the other\'s "reject".')


def _rejects(checks: Mapping[str, list[str]], other: Mapping[str, list[str]]) -> bool:
    return all(names(value, checks["reject"]) for value in other["accept"])


def _label_findings(items: Sequence[Item]) -> Iterator[Finding]:
    if bare := [item for item in items if not item.hidden["iq_tags"]]:
        cause = f'items with no "iq_tags" count for no IQ score ({len(bare)}, from this one on).'
        yield Finding(bare[0], cause, "tag them.", serious=False)
    checked = [item for item in items if item.hidden["checks"]]
    answers = {frozenset(item.hidden["checks"]["accept"]) for item in checked}
    if len(checked) >= _MIN_ITEMS_FOR_BIAS and len(answers) == 1:
        cause = f"all {len(checked)} checked items of {checked[0].task} have the same answer."
        yield Finding(checked[0], cause, "add items with other answers.", serious=False)
