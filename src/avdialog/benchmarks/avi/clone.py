"""Reading the prompts in a clone of the official repository from its syntax, never running it."""

import ast
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.reading import read_text

CONSTANTS = "havib_constants"
_PLACES = ("scripts/definitions.py", "definitions.py", "eval/level_metrics/definitions.py")
_MAX_CHARS = 1_000_000


@dataclass(frozen=True)
class Clone:
    #: Prompts and option lists, by folder and then by key.
    constants: Mapping[str, Mapping[str, Any]]
    system: str | None
    lead_in: str | None


class _NotPlainError(Exception):
    """An expression that would have to be run."""

    def __init__(self, node: ast.expr) -> None:
        self.line = node.lineno


def read_clone(path: Path) -> Clone:
    """`path` is the clone, or its `definitions.py`."""
    if path.is_dir():
        path = next((path / p for p in _PLACES if (path / p).is_file()), path / _PLACES[0])
    scripts = path.resolve().parent
    return Clone(
        _constants(path), _system(scripts.parent / "run.py"), _lead_in(scripts / "utils.py")
    )


def _parse(path: Path) -> ast.Module:
    text = read_text(path)
    if len(text) > _MAX_CHARS:
        raise InputError(f"{path}: past the limit of 1 MB for prompts.", "check the path.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(f"{path}: not valid Python: {error}.", "clone it again.") from error


def _constants(path: Path) -> dict[str, dict[str, Any]]:
    names: dict[str, Any] = {}
    for statement in _parse(path).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            try:
                value = _value(statement.value, names)
            except _NotPlainError as error:
                value = error  # which matters only if the prompts use this name
            names |= {target.id: value for target in targets if isinstance(target, ast.Name)}
    found = names.get(CONSTANTS)
    if isinstance(found, _NotPlainError):
        raise InputError(
            f"{path}, line {found.line}: the prompts need code to be run, or are too large.",
            "write that value as a literal, an earlier name, or an f-string over earlier names.",
        )
    if not isinstance(found, dict) or not all(isinstance(task, dict) for task in found.values()):
        raise InputError(
            f"{path} has no dict {CONSTANTS} of tasks.",
            f"give a clone of FudanCVL/AVI-Bench, or its {_PLACES[0]}.",
        )
    return found


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    value: Any
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.Name(id=name) if name in names:
            if isinstance(names[name], _NotPlainError):
                raise names[name]
            return names[name]
        case ast.FormattedValue(format_spec=None):
            convert = repr if node.conversion == ord("r") else str
            return convert(_value(node.value, names))
        case ast.JoinedStr(values=parts):
            value = "".join(_value(part, names) for part in parts)
        case ast.List(elts=entries):
            value = [_value(entry, names) for entry in entries]
        case ast.Dict(keys=keys, values=entries) if all(isinstance(k, ast.Constant) for k in keys):
            pairs = zip(keys, entries, strict=True)
            value = {str(_value(key, names)): _value(entry, names) for key, entry in pairs if key}
        case _:
            raise _NotPlainError(node)
    # Names that repeat names could otherwise double the text on every line.
    if len(str(value)) > _MAX_CHARS:
        raise _NotPlainError(node)
    return value


def _walk(path: Path) -> list[ast.AST]:
    return list(ast.walk(_parse(path))) if path.is_file() else []


def _system(path: Path) -> str | None:
    """The text of the literal message whose role is "system"."""
    for node in _walk(path):
        try:
            message = _value(node, {}) if isinstance(node, ast.Dict) else None
        except _NotPlainError:
            continue
        match message:
            case {"role": "system", "content": [{"text": str(text)}] | str(text)}:
                return text
    return None


def _lead_in(path: Path) -> str | None:
    """The words before `{options}` in the f-string that presents them."""
    for node in _walk(path):
        match node:
            case ast.Assign(
                targets=[ast.Name(id="options")],
                value=ast.JoinedStr(values=[*words, ast.FormattedValue(ast.Name(id="options"))]),
            ):
                try:
                    # The clone's test for a list of classes never holds for a list.
                    return "".join(_value(part, {"opt_or_cls": "options"}) for part in words)
                except _NotPlainError:
                    return None
    return None
