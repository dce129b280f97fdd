"""What can be wrong with rows that are well-formed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from avdialog.benchmarks.multi.choices import SCRAMBLED
from avdialog.benchmarks.multi.option_order import scrambled
from avdialog.benchmarks.multi.tasks import CHOICES, MEMORY
from avdialog.data.check import Finding, MediaFacts
from avdialog.data.items import Item
from avdialog.protocols.dialogue.turns import MAX_TURNS
from avdialog.protocols.emotions import PRESETS
from avdialog.scoring.answers import names, normalise

_MIN_ITEMS_FOR_BIAS = 8


def findings(items: Sequence[Item], media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    """Yield the problems in one task's well-formed items."""
    for item in items:
        yield from _choice_findings(item) if item.task in CHOICES else _script_findings(item)
        if item.task == MEMORY and item.hidden:
            yield from _probe_findings(item)
    if items and items[0].task in CHOICES and items[0].hidden:
        yield from _label_findings(items)
    if bare := [item for item in items if item.task not in CHOICES and not item.inputs["script"]]:
        cause = f"dialogues with no script need a simulated user ({len(bare)}, from this one on)."
        yield Finding(bare[0], cause, "run with --user, or add scripts.", serious=False)


def _choice_findings(item: Item) -> Iterator[Finding]:
    inputs = item.inputs
    if len({normalise(option) or option for option in inputs["options"]}) < len(inputs["options"]):
        cause = "two options differ only in punctuation or spelling, so a reply may fit both."
        yield Finding(item, cause, "reword one.", serious=False)
    name = PurePosixPath(inputs["audio"]).name
    if any(name in text for text in (inputs["context"], inputs["question"], *inputs["options"])):
        cause = f"its text shows the model the file name {name}, which may tell the answer."
        yield Finding(item, cause, "remove the name.", serious=False)


def _label_findings(items: Sequence[Item]) -> Iterator[Finding]:
    first: dict[tuple[object, ...], Item] = {}
    for item in items:
        asked = (item.inputs[name] for name in ("audio", "context", "question"))
        twin = first.setdefault((*asked, frozenset(item.hidden["options"])), item)
        if _right_options(twin) != _right_options(item):
            cause = f"{twin.key} asks the same of the same audio, and has another answer."
            yield Finding(item, cause, "correct the answer or the audio's path.")
    if changed := scrambled(items):
        cause = f"{len(changed)} {SCRAMBLED}."
        yield Finding(changed[0], cause, "build the dataset again.", serious=False)
    if len(items) < _MIN_ITEMS_FOR_BIAS:
        return
    if len(set(map(_right_options, items))) == 1:
        cause = f"all {len(items)} items of {items[0].task} have the same answer."
        yield Finding(items[0], cause, "add items with other answers.", serious=False)
    elif len({tuple(item.hidden["answer"]) for item in items}) == 1:
        cause = f"all {len(items)} items of {items[0].task} have their answer in the same place."
        yield Finding(
            items[0], cause, 'vary the rows\' orders, or leave out "shuffle": false.', serious=False
        )


def _right_options(item: Item) -> frozenset[str]:
    return frozenset(item.hidden["options"][index] for index in item.hidden["answer"])


def _script_findings(item: Item) -> Iterator[Finding]:
    script, opening = item.inputs["script"], item.inputs["opening"]
    lines = script or ([opening] if opening else [])
    if len(lines) > MAX_TURNS:
        cause = f"its script has {len(lines)} lines, of which {MAX_TURNS} are played."
        yield Finding(item, cause, "shorten it.", serious=False)
    spoken = (line["emotion"] for line in lines[:MAX_TURNS] if line["recording"] is None)
    if stray := next((name for name in spoken if name not in PRESETS), None):
        cause = f'the emotion "{stray}" has no preset, so it needs a prompt bank that has it.'
        yield Finding(item, cause, f"use one of {', '.join(PRESETS)}.", serious=False)


def _probe_findings(item: Item) -> Iterator[Finding]:
    probe = item.hidden["probe"]
    turn, distance = probe["turn"], probe["distance"]
    if turn > MAX_TURNS:
        cause = f"its probe is at line {turn}, and {MAX_TURNS} are played."
        yield Finding(item, cause, "ask earlier.")
    lines = enumerate(item.inputs["script"][:turn], 1)
    naming = [number for number, line in lines if names(line["text"], probe["accept"])]
    planted = turn - distance if distance else None
    if planted and planted not in naming:
        cause = f"line {planted} should plant the value, and has none of its spellings."
        yield Finding(item, cause, 'correct "distance" or "accept".', serious=False)
    if others := [number for number in naming if number > (planted or 0)]:
        cause = f"line {others[0]} names the value, so the probe does not test what it says."
        yield Finding(item, cause, "take the value out of that line.")
