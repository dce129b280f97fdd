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
_DEFINITION_PATHS = (
    "scripts/definitions.py",
    "definitions.py",
    "eval/level_metrics/definitions.py",
)
_MAX_CHARS = 1_000_000


@dataclass(frozen=True)
class Clone:
    """The prompts found in a clone of the official repository."""

    #: Prompts and option lists, by folder and then by key.
    constants: Mapping[str, Mapping[str, Any]]
    system: str | None
    lead_in: str | None


class _NotLiteralError(Exception):
    """An expression that cannot be evaluated without running code, or is too large."""

    def __init__(self, node: ast.expr) -> None:
        self.line = node.lineno


def read_clone(path: Path) -> Clone:
    """Parse the prompts from a clone, or from its `definitions.py`, without running its code."""
    if path.is_dir():
        path = next(
            (path / p for p in _DEFINITION_PATHS if (path / p).is_file()),
            path / _DEFINITION_PATHS[0],
        )
    scripts = path.resolve().parent
    return Clone(
        _constants(path), _system_message(scripts.parent / "run.py"), _lead_in(scripts / "utils.py")
    )


def _parse_python(path: Path) -> ast.Module:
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
    for statement in _parse_python(path).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            try:
                value = _evaluate(statement.value, names)
            except _NotLiteralError as error:
                value = error  # which matters only if the prompts use this name
            names |= {target.id: value for target in targets if isinstance(target, ast.Name)}
    found = names.get(CONSTANTS)
    if isinstance(found, _NotLiteralError):
        raise InputError(
            f"{path}, line {found.line}: the prompts need code to be run, or are too large.",
            "write that value as a literal, an earlier name, or an f-string over earlier names.",
        )
    if not isinstance(found, dict) or not all(isinstance(task, dict) for task in found.values()):
        raise InputError(
            f"{path} has no dict {CONSTANTS} of tasks.",
            f"give a clone of FudanCVL/AVI-Bench, or its {_DEFINITION_PATHS[0]}.",
        )
    return found


def _evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Evaluate a literal, an earlier name, or an f-string over earlier names."""
    value: Any
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.Name(id=name) if name in names:
            if isinstance(names[name], _NotLiteralError):
                raise names[name]
            return names[name]
        case ast.FormattedValue(format_spec=None):
            convert = repr if node.conversion == ord("r") else str
            return convert(_evaluate(node.value, names))
        case ast.JoinedStr(values=parts):
            value = "".join(_evaluate(part, names) for part in parts)
        case ast.List(elts=entries):
            value = [_evaluate(entry, names) for entry in entries]
        case ast.Dict(keys=keys, values=entries) if all(isinstance(k, ast.Constant) for k in keys):
            pairs = zip(keys, entries, strict=True)
            value = {
                str(_evaluate(key, names)): _evaluate(entry, names) for key, entry in pairs if key
            }
        case _:
            raise _NotLiteralError(node)
    # Names that repeat names could otherwise double the text on every line.
    if len(str(value)) > _MAX_CHARS:
        raise _NotLiteralError(node)
    return value


def _walk(path: Path) -> list[ast.AST]:
    return list(ast.walk(_parse_python(path))) if path.is_file() else []


def _system_message(path: Path) -> str | None:
    """Return the text of the literal message whose role is "system"."""
    for node in _walk(path):
        try:
            message = _evaluate(node, {}) if isinstance(node, ast.Dict) else None
        except _NotLiteralError:
            continue
        match message:
            case {"role": "system", "content": [{"text": str(text)}] | str(text)}:
                return text
    return None


def _lead_in(path: Path) -> str | None:
    """Return the text before `{options}` in the f-string that presents the options."""
    for node in _walk(path):
        match node:
            case ast.Assign(
                targets=[ast.Name(id="options")],
                value=ast.JoinedStr(values=[*words, ast.FormattedValue(ast.Name(id="options"))]),
            ):
                try:
                    # The clone's test for a list of classes never holds for a list.
                    return "".join(_evaluate(part, {"opt_or_cls": "options"}) for part in words)
                except _NotLiteralError:
                    return None
    return None
