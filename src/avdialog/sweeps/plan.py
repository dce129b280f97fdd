"""Reading a plan file. Each fault is raised with its line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.base.readers import read_toml, toml_line
from avdialog.base.tables import normalise_name
from avdialog.base.validation import Model, validate
from avdialog.data.row_reader import normalise_fields

MAX_PLAN_BYTES = 64 * 1024
_FLAGS = 'In a plan, an option is a key without its dashes, and --set is set = { KEY = "VALUE" }.'
#: The keys and indices that lead to a value of the plan.
KeyPath = tuple[str | int, ...]


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


_Count = Annotated[int, BeforeValidator(_not_bool), Field(ge=1)]
_Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*[^\x00-\x20][^\x00-\x1f]*$")]


class _Shared(BaseModel):
    """The options of `run` that the top of a plan may give for all its benchmarks."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    #: As `run --limit`.
    limit: _Count | None = None
    #: As `run --repeats`.
    repeats: _Count | None = None
    #: As `run --judge`. In a benchmark's table, `none` takes back the plan's judge.
    judge: _Text | None = None
    #: As `run --concurrency`.
    concurrency: _Count | None = None
    #: As `run --cache`.
    cache: bool = False


class _Top(_Shared):
    #: One limit on the cost of all runs in the sweep's folder. `--max-cost` replaces it.
    max_cost: (
        Annotated[float, BeforeValidator(_not_bool), Field(ge=0, allow_inf_nan=False)] | None
    ) = None
    #: The `[[models]]` tables, or a list of their `model` values.
    models: Any = None
    #: The `[[benchmarks]]` tables, or a list such as `["avi", "dive"]`.
    benchmarks: Any = None


class BenchmarkTable(_Shared):
    """One of a plan's `[[benchmarks]]`. Its keys but `name` and `set` are those of `RunConfig`."""

    #: A benchmark's name, `FILE.toml` or `FILE.py`.
    benchmark: _Text
    #: What the results call it, and its runs' folders. A benchmark that comes twice needs one.
    name: _Text | None = None
    #: As `run --data`.
    data: _Text | None = None
    #: As `run --tasks`.
    tasks: _Text | list[_Text] | None = None
    #: As `run --only`.
    only: _Text | list[_Text] | None = None
    #: As `run --user`.
    user: _Text | None = None
    #: As `run --voice`.
    voice: _Text | None = None
    #: As `run --drop`.
    drop: _Text | None = None
    #: As `run --rules`.
    rules: _Text | None = None
    #: As `run --prompts`.
    prompts: _Text | None = None
    #: As `run --paper`.
    paper: bool = False
    #: The benchmark's settings, as in `set = { lang = "en" }`.
    set: dict[str, Any] = Field(default_factory=dict)


class ModelTable(BaseModel):
    """One of a plan's `[[models]]`. Its other keys are those of a model file."""

    model_config = ConfigDict(extra="allow", frozen=True)

    #: A spec, a model file or a bundled one's name. `hf:PATTERN` is each checkpoint that matches.
    model: _Text
    #: What the results call it, and its runs' folder. Tables of one name make one curve.
    name: _Text | None = None
    #: A pattern of files or folders. Each match replaces `{checkpoint}` in the other settings,
    #: or the weights of an `hf:` model file.
    checkpoints: _Text | None = None
    #: The training step of a single model, which puts it on a curve.
    step: Annotated[int, BeforeValidator(_not_bool), Field(ge=0, lt=10**15)] | None = None
    #: Requests in flight at most, in place of the benchmark's.
    concurrency: _Count | None = None


@dataclass(frozen=True)
class PlanFile:
    """Where a plan's keys stand in its file."""

    path: Path
    values: Mapping[str, Any]

    @contextmanager
    def at(self, *keys: str | int, default: str | None = None) -> Iterator[None]:
        """Give an error the line of the key under `keys` that it names, or else of `default`."""
        try:
            yield
        except InputError as error:
            problem = error.problem.removeprefix(HERE + ": ").removeprefix(HERE + ", ")
            named = _named_key(_find(self.values, keys), problem) or (default,)
            line = self.line(*keys, *filter(None, named))
            fix = f"{error.fix}\n{_FLAGS}" if error.fix and "--" in error.fix else error.fix
            raise InputError(f"{self.path}, line {line}: {problem}", fix) from None

    def line(self, *keys: str | int) -> int:
        """Return the line of a key, or of the nearest table around it that the file has."""
        if len(keys) == 3 and _find(self.values, keys) is None and keys[2] in _Shared.model_fields:
            keys = keys[2:] if _find(self.values, keys[2:]) is not None else keys
        while keys and _find(self.values, keys) is None:
            keys = keys[:-1]
        return toml_line(self.path, lambda table: _find(table, keys) is not None)


#: As the `where` of a validation inside `PlanFile.at`, which puts the line in its place.
HERE = "the plan"


@dataclass(frozen=True)
class Plan:
    """The models and benchmarks of a sweep, as its file gives them."""

    file: PlanFile
    models: Sequence[ModelTable]
    #: With the options from the top of the file filled in.
    benchmarks: Sequence[BenchmarkTable]
    max_cost: float | None


def read_plan(location: Location) -> Plan:
    """Read a plan, and check its keys and their types. No model or data is looked for."""
    path = Path(location).expanduser()
    file = PlanFile(path, read_toml(path, MAX_PLAN_BYTES))
    with file.at():
        top = _parse(_Top, file.values)
    shared = top.model_dump(include=set(_Shared.model_fields), exclude_unset=True)
    models = _tables(file, "model", top.models, ModelTable, {})
    benchmarks = _tables(file, "benchmark", top.benchmarks, BenchmarkTable, shared)
    return Plan(file, models, benchmarks, top.max_cost)


def _tables(
    file: PlanFile, key: str, given: Any, kind: type[Model], shared: Mapping[str, Any]
) -> list[Model]:
    """Parse `[[KEYs]]`. A text stands for a table with that `KEY` alone."""
    fix = f'write a table [[{key}s]] with {key} = "..." for each.'
    if not given:
        raise InputError(f"{file.path}: the plan has no {key}s.", fix)
    tables = []
    for index, each in enumerate(given if isinstance(given, list) else [given]):
        with file.at(f"{key}s", index):
            table = {key: each} if isinstance(each, str) else each
            names = set(map(normalise_name, table)) if isinstance(table, dict) else set()
            if misplaced := sorted(names & _Top.model_fields.keys() - kind.model_fields.keys()):
                raise InputError(
                    f'"{misplaced[0]}" stands in a table of the {key}s.',
                    "move it to the top of the file, above the first table.",
                )
            if key not in names:
                raise InputError(f'this table has no key "{key}".', fix)
            tables.append(_parse(kind, table, shared))
    return tables


def _parse(kind: type[Model], table: Any, shared: Mapping[str, Any] | None = None) -> Model:
    values = {**(shared or {}), **normalise_fields(table)}
    if kind.model_config["extra"] == "forbid":
        for name in values.keys() - kind.model_fields.keys():
            raise unknown_name_error("key", name, kind.model_fields)
    return validate(kind, values, HERE)


def _find(value: Any, keys: KeyPath) -> Any:
    """Return the value at `keys`, however they are spelt. A lone table counts as a list."""
    for key in keys:
        if isinstance(key, int):
            entries = value if isinstance(value, list) else [value]
            value = entries[key] if key < len(entries) else None
        elif isinstance(value, Mapping):
            value = {normalise_name(k): each for k, each in value.items()}.get(normalise_name(key))
        else:
            return None
    return value


def _named_key(table: Any, problem: str) -> KeyPath:
    """Return the path of the key of `table`, or of a table in it, that an error quotes first."""
    for quoted, flag in re.findall(r'"([^"]+)"|--([a-z-]+)', problem):
        keys = tuple((quoted or flag).split("."))
        inner = [(name,) for name in table] if isinstance(table, Mapping) else []
        for path in (keys, keys[:1], *((*outer, *keys) for outer in inner)):
            if _find(table, path) is not None:
                return path
    return ()
