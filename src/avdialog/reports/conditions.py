"""The parts of a signature in plain words, and what differs between two signatures."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from avdialog.benchmarks.base import Benchmark
from avdialog.reports.signature import Signature, differing_parts

_DIGEST = re.compile(r"#[0-9a-f]{6,}")
_POLLED = re.compile(r"polled@([\d.]+)s,(\d+)x(\d+)px@([\d.]+)fps,([\d.]+)s")
_LANGUAGES = {"all": "every language of the data", "en": "English", "zh": "Chinese"}
_MEDIA = {"audio": "sound", "image": "pictures", "video": "video"}
_ROLES = {
    "rewrite": "Model that rewrites replies for scoring",
    "fense": "Caption scorer (FENSE)",
    "quality": "Judge of the answers",
    "text": "Judge of the dialogue's words",
    "turn": "Judge of each turn's words",
    "acoustic": "Judge of the reply speech",
    "content": "Judge of the reply's words",
    "prosody": "Judge of the reply speech",
    "transcript": "Speech recogniser for spoken replies",
    "mos": "Predictor of speech quality (MOS)",
    "reference": "Judge of replies against the reference",
    "rubric": "Judge of replies by a rubric",
    "relevance": "Judge of the replies' relevance",
    "segments": "Detector of speech in the replies",
}


@dataclass(frozen=True)
class Condition:
    """One part of a signature: its name there, a heading for it, and its value in words."""

    name: str
    label: str
    text: str


@dataclass(frozen=True)
class ConditionDifference:
    """A part in which two signatures differ, with each one's value in words."""

    name: str
    label: str
    first: str
    second: str


def conditions(signature: Signature, benchmark: type[Benchmark] | Benchmark) -> list[Condition]:
    """Return each part of a signature in plain words, without its digests."""
    return [describe_part(name, value, benchmark) for name, value in signature.parts]


def differences(
    first: Signature, second: Signature, benchmark: type[Benchmark] | Benchmark
) -> list[ConditionDifference]:
    """Return the parts in which two signatures of a benchmark differ."""
    found = []
    for name, values in differing_parts([dict(first.parts), dict(second.parts)]).items():
        one, other = (describe_part(name, value, benchmark) for value in values)
        text = other.text
        if text == one.text:  # only their digests differ
            text += f", with {_BEHIND_DIGEST.get(name, 'other settings or instructions')}"
        found.append(ConditionDifference(name, one.label, one.text, text))
    return found


def describe_part(
    name: str, value: str | None, benchmark: type[Benchmark] | Benchmark
) -> Condition:
    """Return one part in words. None is the value of a part that a signature lacks."""
    if name in assessor_roles(benchmark):
        label = _ROLES.get(name) or f"Assessor of {_spaced(name)}"
        return Condition(name, label, "none" if value is None else _model(value))
    label, words = _PARTS.get(name) or (_setting_label(name, benchmark), _plain)
    if value is None:
        return Condition(name, label, _ABSENT.get(name, "does not apply"))
    return Condition(name, label, _tasks(value, benchmark) if name == "tasks" else words(value))


def assessor_roles(benchmark: type[Benchmark] | Benchmark) -> set[str]:
    """Return the names of the signature's parts that name a judge or another assessor."""
    tasks = benchmark.declared_tasks.values()
    has_transcripts = any(task.protocol_name == "dialogue" for task in tasks)
    declared = {role for task in tasks for role in task.assessors}
    if isinstance(benchmark, Benchmark):
        declared |= benchmark.declared_assessors().keys()
    # A dialogue's tasks add it only once they have their settings.
    return declared | {"transcript"} if has_transcripts else declared


def without_digest(value: str) -> str:
    """Return a part's value without the digests in it.

    >>> without_digest("judge#0a1b2c3d,answered_by=other")
    'judge,answered_by=other'
    """
    return _DIGEST.sub("", value)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _setting_label(name: str, benchmark: type[Benchmark] | Benchmark) -> str:
    """Return the heading of a benchmark's own setting, with its description if it has one."""
    field = benchmark.Settings.model_fields.get(name)
    label = (field and field.title) or _spaced(name).capitalize()
    description = inspect.cleandoc(field.description or "") if field else ""
    return f"{label} ({description.splitlines()[0].rstrip('.')})" if description else label


def _plain(value: str) -> str:
    return {"true": "yes", "false": "no"}.get(value) or without_digest(value) or "a custom value"


def _one_of(words: Mapping[str, str]) -> Callable[[str], str]:
    return lambda value: words.get(value) or _plain(value)


def _listed(words: Mapping[str, str]) -> Callable[[str], str]:
    return lambda value: " and ".join(words.get(each, each) for each in value.split(","))


def _model(value: str) -> str:
    """Describe a model's label.

    >>> _model("j#0a1b2c3d,answered_by=k,dropped=audio")
    'j (answered by k; its server dropped audio)'
    """
    if value == "unavailable":
        return "none could be run"
    name, *remarks = re.split(r",(?=\w*(?:answered_by|dropped)=)", without_digest(value))
    name = re.sub(r"^v(\d+)$", r"the benchmark's own, version \1", name)
    said = (each.replace("dropped=", "its server dropped ") for each in remarks)
    said = (_spaced(key) + " " + rest for key, _, rest in (each.partition("=") for each in said))
    return f"{name} ({'; '.join(map(str.strip, said))})" if remarks else name


def _data(value: str) -> str:
    name = without_digest(value)
    if suite := re.fullmatch(r"(\w+_open)@(\d+)", name):
        return f"the generated open suite {suite[1]}, version {suite[2]}"
    return name


def _tasks(value: str, benchmark: type[Benchmark] | Benchmark) -> str:
    if value == "all":
        return "all, with every item"
    named = []
    for name, _, count in (each.partition("=") for each in value.split(",")):
        title = task.title if (task := benchmark.declared_tasks.get(name)) else name
        named.append(f"{title} ({count} of its items)" if count else title)
    return ", ".join(named)


def _prompts(value: str) -> str:
    if value == "unknown":
        return "unknown, since the replies were made with another tool"
    name = without_digest(value)
    known = {"avdialog": "avdialog's own", "official": "those of the benchmark's official code"}
    return known.get(name, f"the set named {name}")


def _voice(value: str) -> str:
    kind, _, name = without_digest(value).partition(":")
    emotions = {
        "prosody_preset": "as presets of pitch, rate and gain",
        "prompt_bank": "cloned from recorded examples",
    }
    if kind not in emotions:
        return f"synthetic, by {_plain(value)}"
    return f"synthetic, by {name}, with emotions {emotions[kind]}"


def _user(value: str) -> str:
    if value == "scripted":
        return "a script, which ignores the replies"
    return f"simulated by {_model(value)}"


def _noise(value: str) -> str:
    if found := re.fullmatch(r"(\w+)@(-?[\d.]+)dB", value):
        return f"{found[1]} noise, at a signal-to-noise ratio of {found[2]} dB"
    return _plain(value)


def _trigger(value: str) -> str:
    if found := _POLLED.match(value):
        tick, frames, side, fps, sound = found.groups()
        return (
            f"it is asked every {tick} s, given the last {sound} s of sound and the last {frames} "
            f"frames ({fps} a second, up to {side} pixels)"
        )
    kind, _, details = without_digest(value).partition("@")
    details = _spaced(details).replace(",", ", ")
    if kind.startswith("polled"):
        return f"it is asked every {details}"
    if kind in ("own", "native"):
        return "the model decides for itself"
    if "vad" in kind:
        who = "the model decides, and so does" if kind.startswith("native") else "it follows"
        detector = "a semantic detector" if "semantic" in kind else "a detector"
        details = details.replace("+", ", ").replace("@", " after ").replace("ms", " ms")
        return f"{who} {detector} of the user's pauses ({details})"
    return f"by the fixed rule “{_spaced(kind)}”" + (f", every {details}" if details else "")


_RULES = {
    "strict": "strict, which are avdialog's own",
    "official": "official, as in the benchmark's published code",
}
_INPUTS = {"audio": "the model hears the speech", "transcript": "the model reads a transcript"}
_CLOCKS = {
    "real": "real time, so a slow model answers late",
    "virtual": "virtual: the stream waits for the model, whose speed does not count",
    "charged": "charged: the stream waits, and the model's computing time is added to its delay",
}
_PARTS: dict[str, tuple[str, Callable[[str], str]]] = {
    "data": ("Data", _data),
    "tasks": ("Tasks", _plain),
    "only": ("Kinds of item", lambda value: f"only {value.replace(',', ', ')}"),
    "subset": ("Choice of items", lambda value: "rows that the run's maker picked"),
    "repeats": ("Trials", lambda value: f"{value} of each item, pooled"),
    "voice": ("Voice in the data", _voice),
    "rules": ("Scoring rules", _one_of(_RULES)),
    "prompts": ("Prompts", _prompts),
    "input": ("Input", _one_of(_INPUTS)),
    "lang": ("Language", _one_of(_LANGUAGES)),
    "left_out": ("Dialogues left out", lambda value: f"those in {_listed(_LANGUAGES)(value)}"),
    "user": ("The user in dialogues", _user),
    "user_voice": ("The user's voice", _voice),
    "user_speech": ("Recordings of the user", _one_of({"recorded": "some or all lines"})),
    "turns": ("Length of a dialogue", lambda value: f"up to {value} turns"),
    "recogniser": ("Speech recogniser for replies without text", _model),
    "vad": ("Detector of speech in saved replies", _model),
    "transcripts": ("Words of saved replies", lambda value: f"from the files named {value}"),
    "clock": ("Clock", _one_of(_CLOCKS)),
    "trigger": ("When the model may speak", _trigger),
    "chunk": ("Sound is streamed", lambda value: f"in pieces of {value.replace('ms', ' ms')}"),
    "speech": ("Speech in the stream", _one_of(_INPUTS)),
    "noise": ("Added noise", _noise),
    "events": ("Interruptions", _one_of({"not_cued": "at fixed times, whatever the model does"})),
    "dropped": ("Withheld from the model", _listed(_MEDIA)),
    "dropped_by": ("Withheld by", _one_of({"server": "the model's server, by its token counts"})),
    "failed": ("Failed requests", _one_of({"wrong": "count as wrong answers"})),
    "scorer": ("Scoring code", lambda value: f"version {value}"),
    "code": ("Benchmark file", lambda value: "as it was when these scores were computed"),
}
_ABSENT = {
    "only": "all",
    "subset": "not picked",
    "repeats": "one of each item",
    "voice": "as recorded",
    "left_out": "none",
    "user_speech": "none",
    "speech": "not given as a transcript",
    "noise": "none",
    "events": "timed by what the model does",
    "dropped": "nothing",
    "dropped_by": "no server",
    "failed": "are left out",
}
_BEHIND_DIGEST = {
    "data": "other items or labels",
    "prompts": "other wording",
    "subset": "other rows",
    "code": "other code",
}
