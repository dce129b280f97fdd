"""From the rows of `items.jsonl` to items."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.labels import emotion
from avdialog.benchmarks.multi.option_order import dice_for, shuffled_options
from avdialog.benchmarks.multi.tasks import CHOICES, MEMORY, TASKS
from avdialog.data.fields import Fields, key_and_group, terms
from avdialog.data.folder import media_name
from avdialog.data.items import Item
from avdialog.data.labels import UNDETERMINED, language
from avdialog.protocols.emotions import NEUTRAL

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
Parts = dict[str, Any]


def to_item(row: Any, base: str = ".") -> Item:
    """Convert a row to an item, shuffling its options. Media paths are relative to `base`."""
    item, shuffle = as_written(row, base)
    return shuffled(item) if shuffle else item


def shuffled(item: Item) -> Item:
    """Return a question with its options in the seeded order of its group."""
    options, asked = item.hidden["options"], f"{item.inputs['context']}\n{item.inputs['question']}"
    return reordered(item, shuffled_options(options, dice_for(item.group, options), asked))


def reordered(item: Item, options: Sequence[str]) -> Item:
    """Return a question with its options in this order."""
    answer = sorted(options.index(item.hidden["options"][n]) for n in item.hidden["answer"])
    return replace(
        item,
        inputs={**item.inputs, "options": options},
        hidden={**item.hidden, "options": options, "answer": answer},
    )


def as_written(row: Any, base: str = ".") -> tuple[Item, bool]:
    """Return a row as an item with the row's order of options, and whether to shuffle them."""
    fields = Fields(row, _ROW_FIELDS)
    task = fields.one_of("task", TASKS)
    identifier = fields.text("id")
    group = f"{task}/{fields.text('group_id', identifier)}"
    lang = language(fields.text("lang"))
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
    fields = Fields(reference, (*_ROW_FIELDS, "key", "group"))
    task = fields.one_of("task", TASKS)
    key, group = key_and_group(fields, task, position, fields.text("group_id", ""))
    hidden = _provenance(fields, language(fields.text("lang", UNDETERMINED)), task in CHOICES)
    if task in CHOICES:
        hidden |= _parse_label(fields, task, indexed="key" in fields and "group" in fields)
    else:
        hidden |= _parse_topic_and_probe(fields, task, "daily")
    return Item(key, task, group, {}, hidden)


def _provenance(fields: Fields, lang: str, has_audio: bool) -> Parts:
    return {
        "lang": lang,
        "speech": fields.one_of("speech", SPEECH, "recorded" if has_audio else "synthetic"),
        **terms(fields),
    }


def _parse_label(fields: Fields, task: str, *, indexed: bool = False) -> Parts:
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


def _answers_by_index(fields: Fields, options: list[str]) -> set[str]:
    """Return the right options of a `reference` column, which numbers them from 0."""
    answer = fields.get("answer")
    listed = isinstance(answer, list) and answer
    if not listed or not all(type(n) is int and 0 <= n < len(options) for n in answer):
        raise fields.wrong("answer", f"a list of indexes from 0 to {len(options) - 1}")
    return {options[index] for index in answer}


def _answers_by_text(fields: Fields, options: list[str]) -> set[str]:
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


def _parse_dialogue(fields: Fields, task: str, base: str) -> Parts:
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
            "emotion": emotion(line.get("emotion", NEUTRAL)),
            "recording": recordings[name] if name else None,
        }
        for line, name in zip(script, names, strict=True)
    ]
    # A memory script is never improvised on or judged, so it can do without a profile.
    optional = "" if task == MEMORY else None
    if fields.get("profile") is None and task != MEMORY:
        raise fields.wrong("profile", f"an object with {', '.join(PROFILE)}")
    profile = Fields(fields.get("profile") or {}, PROFILE, "profile")
    return {
        "profile": {name: profile.text(name, optional) for name in PROFILE},
        "voice": fields.whole("voice", 0, 0),
        "opening": lines[0] if lines else None,
        "script": lines if written else None,
        "recordings": list(recordings),
    }


def _parse_script_line(line: Any, name: str) -> dict[str, str]:
    """Return a script line's text, with its emotion and audio if they are given."""
    fields = Fields(
        {"text": line} if isinstance(line, str) else line, ("text", "emotion", "audio"), name
    )
    given = {field: fields.text(field, "") for field in ("emotion", "audio")}
    return {"text": fields.text("text")} | {field: text for field, text in given.items() if text}


def _parse_topic_and_probe(fields: Fields, task: str, topic: str | None) -> Parts:
    """Return a dialogue's hidden fields: its topic and, for the memory task, its probe."""
    hidden: Parts = {"topic": fields.one_of("topic", TOPICS, topic)}
    if task != MEMORY:
        return hidden
    probe = Fields(fields.get("probe"), ("turn", "distance", "accept", "reject"), "probe")
    turn = probe.whole("turn", 1)
    distance = None if probe.get("distance") is None else probe.whole("distance", 1)
    if "distance" not in probe or (distance or 0) >= turn:
        raise probe.wrong("distance", 'a whole number below "turn", or null for a control')
    accept, reject = probe.texts("accept"), probe.texts("reject")
    if not all(accept) or (distance and not accept):
        raise probe.wrong("accept", "a list of the spellings of the planted value")
    if not all(reject) or set(map(str.casefold, accept)) & set(map(str.casefold, reject)):
        raise probe.wrong("reject", 'a list of rival values, none of them in "accept"')
    return hidden | {
        "probe": {"turn": turn, "distance": distance, "accept": accept, "reject": reject}
    }
