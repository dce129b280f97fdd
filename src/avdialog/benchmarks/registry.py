"""Finding a benchmark's class: by entry point, by a definition in this process, or in a file."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avdialog.base.errors import InputError, describe_user_error, first_line, unknown_name_error
from avdialog.base.imports import import_python_file, installed_entry_points
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.validation import validate
from avdialog.base.writers import digest
from avdialog.benchmarks.base import DEFINED, Benchmark
from avdialog.benchmarks.data_format import DataFormat
from avdialog.benchmarks.metric import SCORE
from avdialog.benchmarks.task import Task
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.judging.rubric import RubricJudge
from avdialog.models.registry import SECRET_NAME
from avdialog.runs.manifest import ROLE_PATTERN, SIGNATURE_PARTS, BenchmarkFile, Manifest
from avdialog.runs.model_identity import METADATA_KEYS
from avdialog.runs.outputs import Output

if TYPE_CHECKING:
    from avdialog.benchmarks.qa.definition import Definition

GROUP = "avdialog.benchmarks"
TOML = ".toml"
#: The benchmark that reads any table.
ANY_TABLE = "qa"
PLUG_IN = (
    f'Another benchmark must be installed, with an entry point in "{GROUP}", or be named as '
    "FILE.toml or FILE.py, or with --benchmark FILE.py."
)
#: The names that runs, protocols and reports use for themselves.
_TAKEN_IN_SIGNATURE = (
    *SIGNATURE_PARTS,
    *("model", "user", "emotion", "turns", "user_voice", "user_speech", "left_out"),
    *("recogniser", "clock", "trigger", "chunk", "speech"),
)
_TAKEN_IN_VERDICT = (*METADATA_KEYS, "notes", "error", "unasked")
_TAKEN_IN_REPORT = (
    *("low", "high", "items", "failed", "pending", "scored", "refused", "cut_off", "removed"),
    *("missing", "unanswered", "parts", "reason", "notes", "n", "intervals", "approximate"),
)


class BenchmarkFileNeededError(InputError):
    """A run's benchmark is a Python file, and the user has not named it."""


def benchmark_names() -> list[str]:
    """Return the names of the benchmarks that load. A faulty package stops no work on others."""
    installed, registered = _loadable(tuple(sys.path)), installed_entry_points(GROUP).names
    others = {name: kind for name, kind in DEFINED.items() if name not in registered}
    return sorted({*installed, *(n for n, k in others.items() if not any(_definition_errors(k)))})


def listed_benchmarks() -> list[type[Benchmark]]:
    """Return the benchmarks that load. Ours, which have an open suite, come first."""
    return sorted(map(benchmark_class, benchmark_names()), key=lambda kind: not kind.open_suite)


def benchmark_class(name: str) -> type[Benchmark]:
    """Return the benchmark of this name. It imports no file, since a stranger may give the name."""
    entries = installed_entry_points(GROUP)
    if name not in entries.names:
        if name in DEFINED:
            return _checked(DEFINED[name])
        mistyped = unknown_name_error("benchmark", name, sorted(entries.names))
        raise InputError(mistyped.problem, f"{mistyped.fix} {PLUG_IN}")
    entry = entries[name]
    try:
        found = entry.load()
    except Exception as error:
        raise InputError(
            f"the benchmark {name} ({entry.value}) cannot be loaded: {first_line(error)}",
            "mend or uninstall its package.",
        ) from error
    is_benchmark = isinstance(found, type) and issubclass(found, Benchmark)
    if not is_benchmark or getattr(found, "name", None) != name:
        raise InputError(
            f'{entry.value} is not a benchmark whose `name` is "{name}".',
            "correct the class or its entry point.",
        )
    return _checked(found)


def named_benchmark(name_or_file: Location) -> type[Benchmark]:
    """Return the benchmark that the user typed: a name, or a TOML or Python file."""
    text = str(name_or_file)
    is_file = text.lower().endswith((".py", TOML))
    return load_benchmark_file(text) if is_file else benchmark_class(text)


def load_benchmark_file(file: Location) -> type[Benchmark]:
    """Read or import a file that the user named, so that its one benchmark is known by name."""
    path = Path(file).expanduser().resolve()
    if path.suffix.lower() == TOML:
        from avdialog.benchmarks.qa.definition import read_definition

        definition = read_definition(path)
        return _defined(definition, path.name, definition.location(path.parent))
    if not path.is_file():
        raise InputError(f"{file}: no such Python file.", "check the path.")
    # The same file has other line ends in a checkout on Windows.
    code = digest(path.read_bytes().replace(b"\r\n", b"\n").hex())
    try:
        kind = _checked(_import_benchmark(path, code))
    except InputError as error:
        raise error.at(str(file)) from None
    DEFINED[kind.name] = kind
    return kind


def _defined(definition: "Definition", file: str, data: str = "") -> type[Benchmark]:
    from avdialog.benchmarks.qa.benchmark import define_benchmark

    try:
        _refuse_installed(definition.name)
        return _checked(define_benchmark(definition, file, data))
    except InputError as error:
        raise error.at(file) from None


def _refuse_installed(name: str) -> None:
    if name in installed_entry_points(GROUP).names:
        raise InputError(f'"{name}" is an installed benchmark.', "change its `name`.")


@cache
def _import_benchmark(path: Path, code: str) -> type[Benchmark]:
    # As for a script, so that it can import the modules beside it.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        module = import_python_file(path)
    except InputError:
        raise
    except Exception as error:
        said = f"it cannot be imported: {describe_user_error(error)}."
        raise InputError(said, "correct the file.") from error
    classes = (each for each in vars(module).values() if isinstance(each, type))
    own = (each for each in classes if each.__module__ == module.__name__ and "name" in vars(each))
    found = {each for each in own if issubclass(each, Benchmark)}
    if len(found) != 1:
        raise InputError(
            f"it defines {len(found)} benchmarks.",
            "define one subclass of avdialog.Benchmark with a `name` in it.",
        )
    kind = found.pop()
    _refuse_installed(kind.name)
    kind.source_file = BenchmarkFile(name=path.name, digest=code)
    return kind


def benchmark_of_run(manifest: Manifest, file: Location | None = None) -> type[Benchmark]:
    """Return a stored run's benchmark. A file is imported only if the user names it as `file`."""
    name, stored = manifest.benchmark, manifest.benchmark_file
    # One command may name a file beside runs of installed benchmarks.
    if file and (kind := load_benchmark_file(file)).name == name:
        return kind
    if stored is None:
        return benchmark_class(name)
    if stored.definition is not None:
        from avdialog.benchmarks.qa.definition import Definition

        return _defined(validate(Definition, stored.definition, stored.name), stored.name)
    if file:
        raise InputError(f"{file} is not the run's benchmark, {name}.", f"name {stored.name}.")
    if name in DEFINED and DEFINED[name].source_file == stored:  # this process has imported it
        return DEFINED[name]
    raise BenchmarkFileNeededError(
        f"the run's benchmark is the file {stored.name}, which is imported only if you name it.",
        f"if you trust that file, add --benchmark {stored.name}.",
    )


def open_suites() -> dict[str, str]:
    """Return the name of the open suite of each benchmark that has one."""
    suites = {name: benchmark_class(name).open_suite for name in benchmark_names()}
    return {name: suite for name, suite in suites.items() if suite}


def make_benchmark(
    kind: str | type[Benchmark], settings: Mapping[str, Any] | None = None, **flags: Any
) -> Benchmark:
    """Create a benchmark with checked settings. `flags` that are not None override `settings`."""
    kind = benchmark_class(kind) if isinstance(kind, str) else kind
    given = {flag: value for flag, value in flags.items() if value is not None}
    return kind(validate(kind.Settings, {**(settings or {}), **given}, kind.name))


def _checked(kind: type[Benchmark]) -> type[Benchmark]:
    if error := next(_definition_errors(kind), None):
        raise InputError(f"the benchmark {kind.name} {error.problem}", error.fix)
    return kind


def _definition_errors(kind: type[Benchmark]) -> Iterator[InputError]:
    """Yield the faults of a benchmark's class, which would otherwise show after paid work."""
    tasks = list(kind.declared_tasks.values())
    if (
        _inherits(kind.data_format, DataFormat, "read_layout")
        and kind.question is Benchmark.question
    ):
        yield InputError("has no `question` method.", "write it.")
    unscored = any(_inherits(task, Task, "score", "statistics") for task in tasks)
    if unscored and kind.score is Benchmark.score:
        yield InputError("has no `score` method.", "write it, or that of each Task.")
    if len(tasks) < len(kind.tasks):
        yield InputError("has two tasks of one name.", "give each its own.")
    assessors: dict[str, Assessor] = {}
    for task in tasks:
        yield from _task_errors(task)
        for role, assessor in task.assessors.items():
            first = assessors.setdefault(role, assessor)
            if (type(first), vars(first)) != (type(assessor), vars(assessor)):
                yield InputError(f'has two assessors in the role "{role}".', "give each its own.")
    for assessor in assessors.values():
        yield from _assessor_errors(assessor)
    rules = kind.Settings.rules_by_name().items()
    signed = [name for name, rule in rules if rule.signed and rule.decides != {"verdicts"}]
    for name, count in Counter([*_TAKEN_IN_SIGNATURE, *signed, *assessors]).items():
        if count > 1:
            yield InputError(f'has a setting or role "{name}", a name that is taken.', "rename it.")
    for name in filter(SECRET_NAME.fullmatch, kind.Settings.model_fields):
        yield InputError(
            f'has a setting "{name}", which would put a key into runs.',
            "read the key from an environment variable.",
        )
    own = {metric.name for metric in kind.metrics if metric not in Benchmark.metrics}
    for name in own & {*_TAKEN_IN_REPORT, *kind.task_names}:
        yield InputError(f'has an aggregate "{name}", a name that is taken.', "rename it.")


def _task_errors(task: Task) -> Iterator[InputError]:
    for name in task.metrics:
        if name in (*_TAKEN_IN_REPORT, "overall") or not name.isidentifier():
            yield InputError(f'cannot have a metric "{name}" in {task.name}.', "rename it.")
    for metric in task.metrics.values():
        if not math.isfinite(metric.high - metric.low) and _inherits(task, Task, "statistics"):
            yield InputError(
                f'gives "{metric.name}" no finite range.',
                "give it one, since a missing reply counts as its worst value.",
            )
    score = task.metrics.get(SCORE)
    is_points = not score or (score.low, score.high, score.higher_is_better) == (0, 100, True)
    if not is_points and _inherits(task, Task, "statistics"):
        yield InputError(
            f"gives the score of {task.name} another range or direction.",
            "keep it as points from 0 to 100, and add a metric of another name.",
        )


def _assessor_errors(assessor: Assessor) -> Iterator[InputError]:
    name, output = type(assessor).__name__, getattr(assessor, "Output", None)
    if not re.fullmatch(ROLE_PATTERN, assessor.role):
        yield InputError(f'has the role "{assessor.role}".', "use one word in lower case.")
    if not (isinstance(output, type) and issubclass(output, Output)):
        yield InputError(f"has no `{name}.Output`.", "set it to a subclass of avdialog.Output.")
        return
    for field in output.model_fields.keys() & _TAKEN_IN_VERDICT:
        yield InputError(f'has a field "{field}" in {output.__name__}.', "rename it.")
    if isinstance(assessor, RubricJudge):
        is_complete = hasattr(assessor, "rubric_file") or not _inherits(
            assessor, RubricJudge, "rubric"
        )
        lacking = None if is_complete else "rubric_file"
    elif isinstance(assessor, Judge):
        is_complete = hasattr(assessor, "instructions") or not _inherits(assessor, Judge, "assess")
        lacking = None if is_complete else "instructions"
    else:
        lacking = "measure" if _inherits(assessor, Assessor, "measure", "assess") else None
    if lacking:
        yield InputError(f"has no `{name}.{lacking}`.", "write it.")


def _inherits(part: object, base: type, *names: str) -> bool:
    """Return whether `part` overrides none of these attributes of `base`."""
    return all(getattr(type(part), name) is getattr(base, name) for name in names)


@cache
def _loadable(path: tuple[str, ...]) -> tuple[str, ...]:
    """Return the installed benchmarks that load. Warn of the rest, once for each `sys.path`."""
    names = []
    for name in sorted(installed_entry_points(GROUP).names):
        try:
            names.append(benchmark_class(name).name)
        except InputError as error:
            print_status(f"warning: {error.problem}")
    return tuple(names)
