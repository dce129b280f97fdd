"""MULTI-Bench's rows: parsing, reading `items.jsonl` in place, and data checks."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.labels import UNDETERMINED, normalise_label, parse_language
from avdialog.benchmarks.breakdowns import FIELDS
from avdialog.benchmarks.multi.data.option_order import (
    legacy_shuffle,
    option_rng,
    shuffled_options,
    wrongly_shuffled,
)
from avdialog.benchmarks.multi.scoring.scores import WRONG_SHUFFLE_NOTE
from avdialog.benchmarks.multi.tasks import CHOICES, MEMORY, SCHEMA, TASKS
from avdialog.data.dataset import DataProblem, Dataset, MediaInfo, Source, media_name
from avdialog.data.items import Item
from avdialog.data.row_reader import (
    RowFields,
    has_items,
    key_and_group,
    read_items,
    source_and_licence,
    with_row_metadata,
)
from avdialog.protocols.dialogue.emotions import EMOTION_PRESETS, NEUTRAL
from avdialog.protocols.dialogue.turns import script_lines
from avdialog.runs.outputs import MAX_TURNS
from avdialog.scoring.answers import contains_spelling, normalise

_SYNONYMS = {
    "neutral": "neutrality 中性 中立",
    "happy": "happiness joy joyful 开心 高兴 快乐",
    "excited": "excitement 兴奋",
    "surprised": "surprise 惊讶",
    "relieved": "relief 释然",
    "sad": "sadness 悲伤 伤心 难过",
    "tired": "tiredness fatigue 疲惫",
    "anxious": "anxiety 焦虑",
    "fearful": "fear afraid scared 害怕 恐惧",
    "angry": "anger 生气 愤怒",
    "disgusted": "disgust 厌恶",
}
_EMOTIONS = {name: name for name in EMOTION_PRESETS} | {
    word: name for name, words in _SYNONYMS.items() for word in words.split()
}

SPEECH = ("recorded", "synthetic")
TOPICS = ("daily", "emotional")
PROFILE = ("scenario", "goal", "character")
MAX_OPTIONS = len(ascii_uppercase)

_ROW_FIELDS = (
    *("id", "task", "lang", "source", "licence", "license", "group_id", "speech"),
    *("audio", "context", "question", "options", "answer", "multiple", "shuffle"),
    *("difficulty", "cue", "transcript"),
    *("profile", "topic", "opening", "voice", "script", "probe"),
)
_PROBE_FIELDS = ("turn", "distance", "accept", "reject", "about", "other", "candidates")
Parts = dict[str, Any]

UNOFFICIAL = Source(
    name="multi_layout", description="rows for MULTI-Bench's tasks, not the official set"
)

_MIN_ITEMS_FOR_BIAS = 8


def is_layout(folder: Path) -> bool:
    """Return whether the folder has an `items.jsonl` of MULTI-Bench rows."""
    return has_items(folder, TASKS)


def read_layout(folder: Path, tasks: Collection[str]) -> Dataset:
    """Read the rows of `tasks` from the folder's `items.jsonl`."""
    row_options: dict[str, list[str]] = {}

    def convert(row: Any) -> Item:
        written, shuffle = _parse_row(row)
        item = shuffle_item(written) if shuffle else written
        if item != written:
            row_options[item.key] = written.hidden["options"]
        return item

    return replace(
        _read_dataset(folder, tasks, convert),
        row_options=row_options,
        legacy_reader=partial(_read_dataset, folder, tasks, _legacy_item),
    )


def _read_dataset(folder: Path, tasks: Collection[str], convert: Callable[[Any], Item]) -> Dataset:
    return with_row_metadata(read_items(folder, SCHEMA, convert, UNOFFICIAL, TASKS, tasks))


def _legacy_item(row: Any) -> Item:
    """Return the item that avdialog 0.1.0 made of this row, as its runs hold it."""
    item, shuffle = _parse_row(row)
    if not shuffle:
        return item
    return reorder_options(item, legacy_shuffle(item.hidden["options"], item.group))


def canonical_emotion(written: str) -> str:
    """Return the emotion preset that `written` is a synonym of, or else `written` itself.

    >>> canonical_emotion("Fear"), canonical_emotion("wistful")
    ('fearful', 'wistful')
    """
    return _EMOTIONS.get(normalise_label(written), written.strip())


def to_item(row: Any, base: str = ".") -> Item:
    """Convert a row to an item, shuffling its options. Media paths are relative to `base`."""
    item, shuffle = _parse_row(row, base)
    return shuffle_item(item) if shuffle else item


def with_breakdowns(item: Item, fields: Mapping[str, Any]) -> Item:
    """Add the open suite's `difficulty` and `subtask` to an item's labels.

    `to_item` leaves them out: reading them would change the fingerprints of users' stored rows.
    """
    given = {name: fields[name] for name in FIELDS if isinstance(fields.get(name), str)}
    return replace(item, hidden={**given, **item.hidden})


def shuffle_item(item: Item) -> Item:
    """Return a question with its options in the seeded order of its group."""
    options, asked = item.hidden["options"], f"{item.inputs['context']}\n{item.inputs['question']}"
    return reorder_options(item, shuffled_options(options, option_rng(item.group, options), asked))


def reorder_options(item: Item, options: Sequence[str]) -> Item:
    """Return a question with its options in this order."""
    answer = sorted(options.index(item.hidden["options"][n]) for n in item.hidden["answer"])
    return replace(
        item,
        inputs={**item.inputs, "options": options},
        hidden={**item.hidden, "options": options, "answer": answer},
    )


def _parse_row(row: Any, base: str = ".") -> tuple[Item, bool]:
    """Return a row as an item with the row's order of options, and whether to shuffle them."""
    fields = RowFields(row, _ROW_FIELDS)
    task = fields.one_of("task", TASKS)
    identifier = fields.text("id")
    group = f"{task}/{fields.text('group_id', identifier)}"
    lang = parse_language(fields.text("lang"))
    if task in CHOICES:
        hidden = _parse_label(fields, task)
        inputs = {
            "audio": media_name(base, fields.text("audio")),
            "context": "\n".join(fields.texts("context")),
            "question": fields.text("question"),
            "options": hidden["options"],
            "multiple": hidden["multiple"],
            "transcript": fields.text("transcript", "") or None,
        }
    else:
        inputs = _parse_dialogue(fields, task, base)
        hidden = _parse_topic_and_probe(fields, task, "daily" if task == MEMORY else None)
        if task == MEMORY and hidden["probe"]["turn"] > len(inputs["script"]):
            raise InputError(
                f"its probe is at line {hidden['probe']['turn']} of {len(inputs['script'])}.",
                'set "turn" to the number of the line that asks, counting from 1.',
            )
    has_audio = task in CHOICES or bool(inputs["recordings"])
    hidden = _provenance(fields, lang, has_audio) | hidden
    item = Item(f"{task}/{identifier}", task, group, {"lang": lang, **inputs}, hidden)
    return item, task in CHOICES and fields.flag("shuffle", True)


def from_reference(reference: Mapping[str, Any], position: int) -> Item:
    """Convert a metric's `reference`, a row that needs no media, to an item with no inputs."""
    fields = RowFields(reference, (*_ROW_FIELDS, "key", "group"))
    task = fields.one_of("task", TASKS)
    key, group = key_and_group(fields, task, position, fields.text("group_id", ""))
    hidden = _provenance(fields, parse_language(fields.text("lang", UNDETERMINED)), task in CHOICES)
    if task in CHOICES:
        hidden |= _parse_label(fields, task, indexed="key" in fields and "group" in fields)
    else:
        hidden |= _parse_topic_and_probe(fields, task, "daily")
    item = Item(key, task, group, {}, hidden)
    return with_breakdowns(item, reference) if "key" in fields and "group" in fields else item


def check_inputs(item: Item) -> None:
    """Validate the `inputs` that a metric was given beside a reference."""
    inputs, spoken = item.inputs, item.task not in CHOICES
    if inputs.get("lang") != item.hidden["lang"] or ("profile" in inputs) != spoken:
        raise InputError(
            f"it is not of {item.key}.", "take `inputs` and `reference` from the same rows."
        )
    if spoken:
        RowFields(inputs["profile"], PROFILE, "profile")
        for line in inputs.get("script") or ():
            RowFields(line, ("text",), "script").text("text")


def _provenance(fields: RowFields, lang: str, has_audio: bool) -> Parts:
    return {
        "lang": lang,
        "speech": fields.one_of("speech", SPEECH, "recorded" if has_audio else "synthetic"),
        **source_and_licence(fields),
    }


def _parse_label(fields: RowFields, task: str, *, indexed: bool = False) -> Parts:
    options = fields.texts("options")
    if not 2 <= len(options) <= MAX_OPTIONS or not all(options):
        raise fields.wrong("options", f"a list of 2 to {MAX_OPTIONS} texts, none of them empty")
    if len({option.casefold() for option in options}) < len(options):
        raise fields.wrong("options", "a list in which no option comes twice")
    right = _answers_by_index(fields, options) if indexed else _answers_by_text(fields, options)
    difficulty = fields.one_of("difficulty", ("easy", "hard"), "easy")
    # Never from the number of answers: the question would then tell the model that number.
    multiple = fields.flag("multiple", False) or (task, difficulty) == ("paralinguistic", "hard")
    if len(right) > 1 and not multiple:
        raise InputError(
            f"it has {len(right)} answers, and asks for one.",
            'set "multiple" to true, or for paralinguistic set "difficulty" to "hard".',
        )
    return {
        "options": options,
        "answer": sorted(map(options.index, right)),
        "multiple": multiple,
        "difficulty": difficulty,
        "cue": fields.one_of("cue", ("voice", "words"), "voice"),
    }


def _answers_by_index(fields: RowFields, options: list[str]) -> set[str]:
    """Return the right options of a `reference` column, which numbers them from 0."""
    answer = fields.get("answer")
    listed = isinstance(answer, list) and answer
    if not listed or not all(type(n) is int and 0 <= n < len(options) for n in answer):
        raise fields.wrong("answer", f"a list of indexes from 0 to {len(options) - 1}")
    return {options[index] for index in answer}


def _answers_by_text(fields: RowFields, options: list[str]) -> set[str]:
    """Return the right options of a row, which names them by text or else by letter."""
    named = dict(zip(ascii_uppercase.lower(), options, strict=False))
    named |= {option.casefold(): option for option in options}
    letters = f"A to {ascii_uppercase[len(options) - 1]}"
    if not (answers := fields.texts("answer")):
        raise fields.wrong("answer", f"a list of the right options' texts or letters ({letters})")
    if unmatched := [answer for answer in answers if answer.casefold() not in named]:
        answer = unmatched[0]
        cause = "could count from 0 or from 1" if answer.isdecimal() else "is not among the options"
        raise InputError(
            f'the answer "{answer[:80]}" {cause}.',
            f"write an option's text or its letter ({letters}), and several as a list.",
        )
    return {named[answer.casefold()] for answer in answers}


def _parse_dialogue(fields: RowFields, task: str, base: str) -> Parts:
    written = fields.get("script")
    if not isinstance(written, list | tuple | None) or (task == MEMORY and not written):
        raise fields.wrong("script", "a list of the user's lines")
    script = [
        _parse_script_line(line, f"script, line {number}")
        for number, line in enumerate(written or (), 1)
    ]
    if fields.get("opening") is not None:
        first = _parse_script_line(fields.get("opening"), "opening")
        repeated = script and script[0]["text"] == first["text"]
        script = [script[0] | first, *script[1:]] if repeated else [first, *script]
    names = [media_name(base, line["audio"]) if "audio" in line else None for line in script]
    recordings = {name: n for n, name in enumerate(dict.fromkeys(filter(None, names)))}
    lines = [
        {
            "text": line["text"],
            "emotion": canonical_emotion(line.get("emotion", NEUTRAL)),
            "recording": recordings[name] if name else None,
        }
        for line, name in zip(script, names, strict=True)
    ]
    # A memory script is never improvised on or judged, so it can do without a profile.
    optional = "" if task == MEMORY else None
    if fields.get("profile") is None and task != MEMORY:
        raise fields.wrong("profile", f"an object with {', '.join(PROFILE)}")
    profile = RowFields(fields.get("profile") or {}, PROFILE, "profile")
    return {
        "profile": {name: profile.text(name, optional) for name in PROFILE},
        "voice": fields.whole("voice", 0, 0),
        "opening": lines[0] if lines else None,
        "script": lines if written else None,
        "recordings": list(recordings),
    }


def _parse_script_line(line: Any, name: str) -> dict[str, str]:
    """Return a script line's text, with its emotion and audio if they are given."""
    fields = RowFields(
        {"text": line} if isinstance(line, str) else line, ("text", "emotion", "audio"), name
    )
    given = {field: fields.text(field, "") for field in ("emotion", "audio")}
    return {"text": fields.text("text")} | {field: text for field, text in given.items() if text}


def _parse_topic_and_probe(fields: RowFields, task: str, topic: str | None) -> Parts:
    """Return a dialogue's hidden fields: its topic and, for the memory task, its probe."""
    hidden: Parts = {"topic": fields.one_of("topic", TOPICS, topic)}
    if task != MEMORY:
        return hidden
    probe = RowFields(fields.get("probe"), _PROBE_FIELDS, "probe")
    turn = probe.whole("turn", 1)
    distance = None if probe.get("distance") is None else probe.whole("distance", 1)
    if "distance" not in probe or (distance or 0) >= turn:
        raise probe.wrong("distance", 'a whole number below "turn", or null for a control')
    accept, reject = probe.texts("accept"), probe.texts("reject")
    if not all(accept) or (distance and not accept):
        raise probe.wrong("accept", "a list of the spellings of the planted value")
    if not all(reject) or set(map(str.casefold, accept)) & set(map(str.casefold, reject)):
        raise probe.wrong("reject", 'a list of rival values, none of them in "accept"')
    parsed: Parts = {"turn": turn, "distance": distance, "accept": accept, "reject": reject}
    parsed |= {name: probe.texts(name) for name in ("about", "other") if probe.texts(name)}
    if probe.get("candidates") is not None:
        parsed["candidates"] = probe.whole("candidates", 2)
    return hidden | {"probe": parsed}


def check_items(items: Sequence[Item], media: Mapping[str, MediaInfo]) -> Iterator[DataProblem]:
    """Yield the problems in one task's well-formed items."""
    for item in items:
        yield from _choice_findings(item) if item.task in CHOICES else _script_findings(item)
        if item.task == MEMORY and item.hidden:
            yield from _probe_findings(item)
    if items and items[0].task in CHOICES and items[0].hidden:
        yield from _label_findings(items)
    if bare := [item for item in items if item.task not in CHOICES and not item.inputs["script"]]:
        cause = f"dialogues with no script need a simulated user ({len(bare)}, from this one on)."
        yield DataProblem(bare[0], cause, "run with --user, or add scripts.", serious=False)


def _choice_findings(item: Item) -> Iterator[DataProblem]:
    inputs = item.inputs
    if len({normalise(option) or option for option in inputs["options"]}) < len(inputs["options"]):
        cause = "two options differ only in punctuation or spelling, so a reply may fit both."
        yield DataProblem(item, cause, "reword one.", serious=False)
    name = PurePosixPath(inputs["audio"]).name
    if any(name in text for text in (inputs["context"], inputs["question"], *inputs["options"])):
        cause = f"its text shows the model the file name {name}, which may tell the answer."
        yield DataProblem(item, cause, "remove the name.", serious=False)


def _label_findings(items: Sequence[Item]) -> Iterator[DataProblem]:
    first: dict[tuple[object, ...], Item] = {}
    for item in items:
        asked = (item.inputs[name] for name in ("audio", "context", "question"))
        twin = first.setdefault((*asked, frozenset(item.hidden["options"])), item)
        if _right_options(twin) != _right_options(item):
            cause = f"{twin.key} asks the same of the same audio, and has another answer."
            yield DataProblem(item, cause, "correct the answer or the audio's path.")
    if changed := wrongly_shuffled(items):
        cause = f"{len(changed)} {WRONG_SHUFFLE_NOTE}."
        yield DataProblem(changed[0], cause, "build the dataset again.", serious=False)
    if len(items) < _MIN_ITEMS_FOR_BIAS:
        return
    if len(set(map(_right_options, items))) == 1:
        cause = f"all {len(items)} items of {items[0].task} have the same answer."
        yield DataProblem(items[0], cause, "add items with other answers.", serious=False)
    elif len({tuple(item.hidden["answer"]) for item in items}) == 1:
        cause = f"all {len(items)} items of {items[0].task} have their answer in the same place."
        fix = 'vary the rows\' orders, or leave out "shuffle": false.'
        yield DataProblem(items[0], cause, fix, serious=False)


def _right_options(item: Item) -> frozenset[str]:
    return frozenset(item.hidden["options"][index] for index in item.hidden["answer"])


def _script_findings(item: Item) -> Iterator[DataProblem]:
    lines = script_lines(item)
    if len(lines) > MAX_TURNS:
        cause = f"its script has {len(lines)} lines, of which {MAX_TURNS} are played."
        yield DataProblem(item, cause, "shorten it.", serious=False)
    spoken = (line["emotion"] for line in lines[:MAX_TURNS] if line["recording"] is None)
    if stray := next((name for name in spoken if name not in EMOTION_PRESETS), None):
        cause = f'the emotion "{stray}" has no preset, so it needs a prompt bank that has it.'
        yield DataProblem(item, cause, f"use one of {', '.join(EMOTION_PRESETS)}.", serious=False)


def _probe_findings(item: Item) -> Iterator[DataProblem]:
    probe = item.hidden["probe"]
    turn, distance = probe["turn"], probe["distance"]
    if turn > MAX_TURNS:
        cause = f"its probe is at line {turn}, and {MAX_TURNS} are played."
        yield DataProblem(item, cause, "ask earlier.")
    lines = enumerate(item.inputs["script"][:turn], 1)
    naming = [number for number, line in lines if contains_spelling(line["text"], probe["accept"])]
    planted = turn - distance if distance else None
    if planted and planted not in naming:
        cause = f"line {planted} should plant the value, and has none of its spellings."
        yield DataProblem(item, cause, 'correct "distance" or "accept".', serious=False)
    if others := [number for number in naming if number > (planted or 0)]:
        cause = f"line {others[0]} names the value, so the probe does not test what it says."
        yield DataProblem(item, cause, "take the value out of that line.")
