"""Write docs/reference/ from the code. With --missing, only name what has no description.

A flag is described by its help, and a setting by the `#:` comment above its field.
"""

import inspect
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from avdialog.base.imports import import_python_file
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.qa.definition import Definition, TableKeys, TaskKeys
from avdialog.benchmarks.registry import ANY_TABLE, benchmark_class, listed_benchmarks
from avdialog.catalog.build import dataset_scripts
from avdialog.cli import app
from avdialog.judging.rubric import Criterion, Rubric
from avdialog.leaderboard.main_conditions import RunOptions
from avdialog.mining.config import _SETTINGS_CLASSES
from avdialog.models.registry import _PLUGINS, _PROVIDERS, Role
from avdialog.models.settings import CascadeSettings, ModelSettings
from avdialog.reports.legend import USUAL_SCALE, describe, mid_sentence
from avdialog.runs.settings import Settings
from avdialog.sweeps.plan import BenchmarkTable, ModelTable, _Top

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Written by `make reference` from the code. Do not edit. -->"
#: Stands where a description is lacking.
UNDESCRIBED = "(no description)"
_TYPES = {str: "text", int: "integer", float: "number", bool: "true or false", dict: "table"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
#: A flag that this many commands share is described once.
_SHARED_FROM = 3


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, without the columns that are empty."""
    rows = list(rows)
    kept = [i for i in range(len(headings)) if any(row[i] for row in rows)]

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells[i].replace("|", r"\|") for i in kept) + " |"

    return "\n".join([line(headings), "|" + "---|" * len(kept), *map(line, rows)]) if rows else ""


def page(title: str, blocks: Iterable[str]) -> str:
    return "\n\n".join([f"# {title}", NOTICE, *filter(None, blocks)]) + "\n"


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def own_benchmarks() -> list[type[Benchmark]]:
    """Return our benchmarks, without those that other packages or tests have added."""
    ours = distribution("avdialog").entry_points.select(group="avdialog.benchmarks").names
    kinds = [kind for kind in listed_benchmarks() if kind.name in ours]
    return sorted(kinds, key=lambda kind: (not kind.open_suite, kind.name != ANY_TABLE))


# Commands


def _commands(group: Any, name: str) -> Iterator[tuple[str, Any]]:
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} {word}")
        elif not command.hidden:
            yield f"{name} {word}", command


def _spelling(param: Any) -> str:
    if param.param_type_name == "argument":
        return str(param.metavar or param.name.upper() + ("..." if param.nargs < 0 else ""))
    flag = " / ".join([*param.opts, *param.secondary_opts])
    return flag if param.is_flag else f"{flag} {param.metavar or param.name.upper()}"


def _flag_row(param: Any) -> tuple[str, str]:
    words = [param.help or UNDESCRIBED]
    if param.multiple and "repeat" not in words[0].lower():
        words.append("May be repeated.")
    if param.default is not None and param.default is not False:
        words.append(f"Default: `{param.default}`.")
    return f"`{_spelling(param)}`", " ".join(words)


def _usage(name: str, params: Sequence[Any]) -> str:
    words = [name]
    for param in params:
        if param.required:
            words.append(_spelling(param))
        elif param.param_type_name == "argument":
            words.append(f"[{_spelling(param)}]")
    return " ".join(words)


def commands_page() -> str:
    root = typer.main.get_command(app)
    commands = dict(_commands(root, "avdialog"))
    params = {name: [p for p in c.params if not p.hidden] for name, c in commands.items()}
    users: dict[tuple[str, str], int] = defaultdict(int)
    for param in (p for each in params.values() for p in each if p.param_type_name == "option"):
        users[_flag_row(param)] += 1
    shared = [row for row, count in users.items() if count >= _SHARED_FROM]
    blocks = [
        "Every command and flag. `avdialog COMMAND --help` prints the same, and "
        f"{code(p.opts[0] for p in root.params)} the version. [Settings](settings.md) has the keys "
        "of `--set` and of model files, and [Runs](../runs.md) the exit statuses.",
        table(
            ("Command", "Does"),
            (
                (f"[`{name.partition(' ')[2]}`](#{name.replace(' ', '-')})", c.help or UNDESCRIBED)
                for name, c in commands.items()
            ),
        ),
        "## Shared flags",
        table(("Flag", "Meaning"), shared),
    ]
    for name, each in params.items():
        rows = list(map(_flag_row, each))
        also = ", ".join(row[0] for row in rows if row in shared)
        blocks += [
            f"## {name}",
            f"`{_usage(name, each)}`",
            table(("Argument or flag", "Meaning"), (row for row in rows if row not in shared)),
            also and f"[Shared flags](#shared-flags): {also}.",
        ]
    return page("Commands", blocks)


# Settings


class Key(NamedTuple):
    name: str
    values: str
    default: str
    meaning: str
    #: What a benchmark's setting decides.
    decides: str


@cache
def _source_lines(module: str) -> list[str]:
    return inspect.getsource(sys.modules[module]).splitlines()


@cache
def _comments(kind: type) -> dict[str, str]:
    """Return the `#:` comment above each field that this class itself declares."""
    # Not `inspect.getsource(kind)`, which parses the whole module again for each class.
    lines = _source_lines(kind.__module__)
    starts = [i for i, line in enumerate(lines) if line.startswith(f"class {kind.__name__}(")]
    found, comment = {}, []
    for line in lines[starts[0] + 1 :] if starts else ():
        if re.match(r"\w|@", line):
            break
        if line.startswith("    #:"):
            comment.append(line.removeprefix("    #:").strip())
            continue
        if comment and (declared := re.match(r" {4}(\w+):", line)):
            found[declared[1]] = " ".join(comment)
        comment = []
    return found


def _options(annotation: Any) -> list[Any]:
    """Return the types that a field may have, without None."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return [each for arg in args for each in _options(arg)]
    return [] if annotation is NoneType else [annotation]


def _bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _type_text(annotation: Any, limits: Sequence[Any] = ()) -> str:
    texts = []
    for option in _options(annotation):
        bare, own = _bare(option), [*limits, *getattr(option, "__metadata__", ())]
        origin = get_origin(bare) or bare
        if origin is Literal:
            texts.append(code(map(str, get_args(bare))))
        elif origin in (tuple, list):
            inner = _bare(get_args(bare)[0])
            texts.append(f"list of {_type_text(inner)}" if get_origin(inner) is Literal else "list")
        elif origin in (int, float):
            texts.append(f"{_TYPES[origin]} {_range_text(own)}".strip())
        elif origin is not Any:
            texts.append(_TYPES.get(origin, "table" if issubclass(origin, BaseModel) else "text"))
    return " or ".join(texts)


def _range_text(limits: Sequence[Any]) -> str:
    limits = [inner for each in limits for inner in getattr(each, "metadata", [each])]
    bounds = {name: getattr(m, name) for m in limits for name in _BOUNDS if hasattr(m, name)}
    if bounds.keys() == {"ge", "le"}:
        return f"{bounds['ge']:,} to {bounds['le']:,}"
    return ", ".join(f"{sign} {bounds[name]:,}" for name, sign in _BOUNDS.items() if name in bounds)


def _default(field: FieldInfo) -> Any:
    return field.get_default(call_default_factory=True, validated_data={})


def _default_text(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = _default(field)
    if value in (None, "", (), {}) or isinstance(value, BaseModel):
        return ""
    text = f"{value:g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    return f"`{value if isinstance(value, str) else text}`"


def _is_refused(kind: type[BaseModel], name: str) -> bool:
    """Return whether a class inherits a key, and refuses it even at its default."""
    field = kind.model_fields[name]
    if field.is_required() or not issubclass(kind, ModelSettings):
        return False
    try:
        kind.model_validate({name: _default(field)})
    except ValidationError as error:
        return any(e["loc"] == (name,) and e["type"] == "value_error" for e in error.errors())
    return False


def keys(kind: type[BaseModel], prefix: str = "", without: Iterable[str] = ()) -> list[Key]:
    """Return a row for each field, and for each field of a table in it."""
    rows = []
    rules = kind.rules_by_name() if issubclass(kind, Settings) else {}
    for name, field in kind.model_fields.items():
        if name in without or _is_refused(kind, name):
            continue
        parents = (each for each in kind.__mro__ if name in vars(each).get("__annotations__", ()))
        meaning = next(filter(None, (_comments(each).get(name) for each in parents)), UNDESCRIBED)
        rows.append(
            Key(
                f"`{prefix}{field.alias or name}`"
                + (" †" if name in getattr(kind, "FREE", ()) else ""),
                _type_text(field.annotation, field.metadata),
                _default_text(field),
                meaning,
                ", ".join(sorted(rules[name].decides)) if rules else "",
            )
        )
        for inner in map(_bare, _options(field.annotation)):
            is_table = isinstance(inner, type) and issubclass(inner, BaseModel)
            if is_table and not issubclass(inner, ModelSettings | Rubric):
                # A cascade's [see] holds its captioner's keys itself.
                rows += keys(inner, f"{prefix}{name}.", without=("captioner",))
    return rows


def key_table(rows: Iterable[Key]) -> str:
    return table(("Key", "Values", "Default", "Meaning", "Decides"), rows)


def _owners_text(owners: Sequence[str], members: Iterable[str]) -> str:
    others = [name for name in members if name not in owners]
    if len(others) == 1 and len(owners) > 3:
        return f"all but {others[0]}"
    return ", ".join(owners) if others else "all"


def family(members: Mapping[str, Sequence[Key]], word: str = "") -> Iterator[str]:
    """Yield a table of the keys that members share, then one of each member's own."""
    owners: dict[Key, list[str]] = defaultdict(list)
    for member, rows in members.items():
        for row in rows:
            owners[row].append(member)
    shared = {row: names for row, names in owners.items() if len(names) > 1}
    yield table(
        ("Key", "For", "Values", "Default", "Meaning", "Decides"),
        ((row.name, _owners_text(names, members), *row[1:]) for row, names in shared.items()),
    )
    for member, rows in members.items():
        if own := [row for row in rows if row not in shared]:
            yield f"### {member} {word}".strip()
            yield key_table(own)


def _adapters(role: Role) -> dict[str, list[Key]]:
    prefixes: dict[type[ModelSettings], list[str]] = defaultdict(list)
    for prefix, provider in _PROVIDERS[role].items():
        prefixes[provider.settings].append(prefix)
    prefixes[_PLUGINS[role].settings].append("plug-in")
    return {", ".join(names): keys(kind) for kind, names in prefixes.items()}


def _benchmark_keys() -> dict[str, list[Key]]:
    kinds = own_benchmarks()
    members = {k.name: keys(k.Settings) for k in kinds if k.open_suite or k.name == ANY_TABLE}
    recorded: dict[Key, list[str]] = defaultdict(list)
    others = [kind for kind in kinds if kind.name not in members]
    for kind in others:
        for row in keys(kind.Settings):
            recorded[row].append(kind.name)
    members["recorded"] = [
        row if len(names) == len(others) else row._replace(name=f"{row.name} ({', '.join(names)})")
        for row, names in recorded.items()
    ]
    return members


def _script_keys() -> Iterator[str]:
    for name, path in dataset_scripts().items():
        if "\nclass Settings(" in path.read_text():
            yield f"### {name}"
            yield key_table(keys(import_python_file(path).Settings))


def settings_page() -> str:
    top = keys(_Top)
    blocks = [
        "The keys of `--set` and of avdialog's TOML files. An empty default means that the key is "
        "unset.",
        "[Benchmarks](#benchmarks) · [Model files](#model-files) · [Cascades](#cascades) · "
        "[Voice files](#voice-files) · [Recognisers](#recognisers) · "
        "[Benchmark files](#benchmark-files) · [Rubrics](#rubrics) · [Plans](#plans) · "
        "[A board's main tables](#a-boards-main-tables) · "
        "[Dataset scripts](#dataset-scripts) · [Mining](#mining)",
        "## Benchmarks",
        "Give these as `--set KEY=VALUE`, or as `settings` in Python. A run does not resume if a "
        "key that decides *replies* changes what it has asked. One that decides *verdicts* starts "
        "a new set of them, and one that decides *scores* costs nothing to change. Shared keys "
        "come first; *recorded* stands for the [recorded benchmarks](../recorded.md) and for "
        "benchmark files.",
        *family(_benchmark_keys()),
        "## Model files",
        "The keys of a [model file](../models.md), by the prefix of its `model`. Shared keys come "
        "first. † marks a key that cannot change a reply, and so may change when a run resumes. A "
        "dotted key belongs to a table: `prices.input` is `input` under `[prices]`.",
        *family(_adapters("model"), "models"),
        "## Cascades",
        'A model file with `model = "cascade"`.',
        key_table(keys(CascadeSettings, without=ModelSettings.model_fields)),
        "## Voice files",
        "The keys of a [voice](../speech.md), or of a cascade's `[speak]`.",
        *family(_adapters("voice"), "voices"),
        "## Recognisers",
        "The keys of a [recogniser](../speech.md), or of a cascade's `[hear]`.",
        *family(_adapters("recogniser"), "recognisers"),
        "## Benchmark files",
        "The top of a [benchmark file](../qa.md):",
        key_table(keys(Definition)),
        f"A task takes [`qa`'s keys](#qa) {code(TableKeys.model_fields)}, and these. At the top, "
        "any of them applies to all tasks.",
        key_table(k._replace(decides="") for k in keys(TaskKeys, without=TableKeys.model_fields)),
        "## Rubrics",
        "The keys of a [rubric](../judges.md#rubrics).",
        key_table([*keys(Rubric), *keys(Criterion, "criteria.NAME.")]),
        "## Plans",
        "The top of a [sweep's plan](../training.md#sweeps), above its first table:",
        key_table(top),
        "Each of its `[[models]]` takes any key of a model file, which replaces the file's, and:",
        key_table(keys(ModelTable)),
        "Each of its `[[benchmarks]]` takes "
        f"{code(name for name in BenchmarkTable.model_fields if name in _Top.model_fields)}, "
        "which replace the top's, and:",
        key_table(keys(BenchmarkTable, without=_Top.model_fields)),
        "## A board's main tables",
        "The keys of each `[BENCHMARK]` table in a [leaderboard's](../leaderboard.md) `main.toml`.",
        key_table(keys(RunOptions)),
        "## Dataset scripts",
        "The keys of `avdialog data build SCRIPT --set`.",
        *_script_keys(),
        "## Mining",
        "The keys of [`avdialog mine --set`](../mining.md).",
        key_table(row for kind in _SETTINGS_CLASSES for row in keys(kind)),
    ]
    return page("Settings", blocks)


# Scores


def _score_row(kind: type[Benchmark], name: str, shown: str = "") -> tuple[str, str, str, str]:
    info = describe(kind, name)
    meaning = info.description or UNDESCRIBED
    if info.metric.approximate:
        meaning += " (approximate)"
    scale = "" if info.scale == USUAL_SCALE else info.scale.removesuffix(", higher is better")
    return f"`{shown or name}`", info.title, meaning, scale


def _parts(kind: type[Benchmark]) -> dict[tuple[str, ...], list[str]]:
    """Return the row of each part, with the tasks that have it."""
    parts: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, task in kind.declared_tasks.items():
        for part in (each for each in task.metrics if each != SCORE):
            _, _, meaning, scale = _score_row(kind, f"{name}.{part}")
            parts[f"`{part}`", describe(kind, part).title, meaning, scale].append(name)
    return parts


def _benchmark_scores(kind: type[Benchmark]) -> Iterator[str]:
    parts, everywhere = _parts(kind), len(kind.task_names)
    as_qa = [] if kind.name == ANY_TABLE else _parts(benchmark_class(ANY_TABLE))
    shared = [row for row in as_qa if len(parts.get(row, ())) == everywhere]
    aggregates = [_score_row(kind, metric.name) for metric in kind.metrics]
    repeated = [row for row in aggregates if row in parts]
    yield f"## {kind.name}"
    yield f"{kind.title}. {kind.description}".strip()
    measures = {name: describe(kind, name).measure for name in kind.task_names}
    common = measures[kind.task_names[0]] if len(set(measures.values())) == 1 else ""
    tasks = [(*_score_row(kind, name), "" if common else text) for name, text in measures.items()]
    if [row[2:] for row in tasks] == [(kind.description, "", "")]:
        yield f"Its one task is {tasks[0][0]}."
    else:
        yield table(("Task", "Full name", "Asks", "Scale", "Score"), tasks)
    yield common and f"A task's score: {mid_sentence(common).removesuffix('.')}."
    yield table(
        ("Part", "Full name", "Meaning", "Scale", "Only in"),
        (
            (*row, "" if len(tasks) == everywhere else code(tasks))
            for row, tasks in parts.items()
            if row not in shared
        ),
    )
    if shared:
        yield f"It has [`qa`'s parts](#qa) {', '.join(row[0] for row in shared)}."
    yield table(
        ("Aggregate", "Full name", "Meaning", "Scale"), (r for r in aggregates if r not in repeated)
    )
    if repeated:
        yield f"Parts that are aggregates too: {', '.join(row[0] for row in repeated)}."


def scores_page() -> str:
    kinds = own_benchmarks()
    blocks = [
        "Every benchmark's tasks, the parts of their scores, and its aggregates. These names work "
        "in `--tasks`, `--require` and `--json`; a part is written `TASK.PART`. A score is in "
        "points from 0 to 100, and higher is better, unless its row says otherwise. "
        "*Approximate* means that the benchmark's paper does not confirm the formula.",
        " · ".join(f"[{kind.name}](#{kind.name})" for kind in kinds),
        *(block for kind in kinds for block in _benchmark_scores(kind)),
    ]
    return page("Scores", blocks)


def pages() -> dict[Path, str]:
    """Return the text of each file."""
    makers = {"commands": commands_page, "settings": settings_page, "scores": scores_page}
    return {ROOT / "docs" / "reference" / f"{name}.md": make() for name, make in makers.items()}


def undescribed(text: str) -> list[str]:
    """Return each row of a page that lacks a description, under its heading."""
    found, heading = [], ""
    for line in text.splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif UNDESCRIBED in line:
            found.append(f"{heading}: {line.split('|')[1].strip()}")
    return found


if __name__ == "__main__":
    for file, content in pages().items():
        for lacking in undescribed(content):
            print(f"no description in {file.name}, {lacking}")
        if "--missing" not in sys.argv:
            file.write_text(content, encoding="utf-8")
