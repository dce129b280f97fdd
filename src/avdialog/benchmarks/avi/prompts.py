"""AVI-Bench's prompts: ours, a user's overrides, or those parsed from the official repository."""

import ast
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.readers import read_json, read_text, read_toml
from avdialog.base.validation import validate
from avdialog.base.writers import digest
from avdialog.benchmarks.avi.tasks import TASKS, folder_of
from avdialog.data.items import Item
from avdialog.data.row_reader import normalise_fields
from avdialog.runs.manifest import PromptRecord

_CONSTANTS = "havib_constants"
_DEFINITION_PATHS = (
    "scripts/definitions.py",
    "definitions.py",
    "eval/level_metrics/definitions.py",
)
_MAX_CHARS = 1_000_000

_DEFAULT_PROMPTS = Path(__file__).with_name("prompts.toml")
_KEY = re.compile(r"\w+_[\w-]+")


class OwnPrompts(BaseModel):
    """`prompts.toml`, with a user's changes."""

    model_config = ConfigDict(extra="forbid")

    system: str
    options: str
    one_option: str
    short_answer: str
    prompts: dict[str, str]

    def text(self, item: Item) -> str:
        """Return the user message's text for an item."""
        key, named, options = (item.inputs[name] for name in ("prompt", "options_key", "options"))
        # A key that nothing defines tells the model nothing. Any other text is meant for it.
        prompt = self.prompts.get(key) or _text_unless_key(key)
        one_answer = TASKS[item.task].scheme == "choice" and key != "prompt_avsqa"
        shown = ", ".join(dict.fromkeys(options)) if options else _text_unless_key(named)
        closing = self.one_option if shown else self.short_answer
        lines = (prompt, shown and f"{self.options} {shown}", item.inputs["text"])
        return "\n".join(filter(None, [*lines, closing if one_answer else ""]))

    def record(self) -> PromptRecord:
        name = "avdialog" if self == own_prompts() else "custom"
        return PromptRecord(name=name, digest=digest(self.model_dump()))


@dataclass(frozen=True)
class OfficialPrompts:
    """The official repository's prompts, joined as the official code joins them."""

    #: Prompts and option lists, by folder and then by key.
    constants: Mapping[str, Mapping[str, Any]]
    system: str
    lead_in: str
    #: The parts that the clone lacks, for which our defaults are used.
    lacking: tuple[str, ...]

    def text(self, item: Item) -> str:
        """Return the user message's text for an item."""
        known = self.constants.get(folder_of(item.key), {})
        key, named = item.inputs["prompt"], item.inputs["options_key"]
        options = known.get(named, named) if named else item.inputs["options"]
        shown = "" if options is None else f"{self.lead_in}{options}"
        return f"{known.get(key, key or '')}. {shown}. {item.inputs['text'] or ''}"

    def record(self) -> PromptRecord:
        return PromptRecord(
            name="official",
            digest=digest([self.constants, self.system, self.lead_in]),
            details={"lacking": list(self.lacking)},
        )


def own_prompts() -> OwnPrompts:
    """Load the default prompts from `prompts.toml`."""
    return OwnPrompts(**read_toml(_DEFAULT_PROMPTS))


def read_prompts(location: str | None) -> OwnPrompts | OfficialPrompts:
    """Load prompts: TOML or JSON overrides ours, and a clone or `definitions.py` replaces them."""
    own = own_prompts()
    if location is None:
        return own
    path = Path(location).expanduser()
    if path.is_dir() or path.suffix.lower() == ".py":
        return _read_clone(path, own)
    given = read_json(path) if path.suffix.lower() == ".json" else read_toml(path)
    if not isinstance(given, dict) or not isinstance(given.get("prompts", {}), dict):
        raise InputError(f"{path}: not a table of prompts.", 'write prompt_avm = "..." and so on.')
    given = normalise_fields(given)
    top_level = {key: text for key, text in given.items() if key.startswith("prompt_")}
    changed = {**top_level, **given.get("prompts", {})}
    if unknown_keys := [key for key in changed if key not in own.prompts]:
        raise unknown_name_error("prompt", unknown_keys[0], own.prompts).at(str(path))
    rest = {key: value for key, value in given.items() if key not in top_level}
    merged = {**own.model_dump(), **rest, "prompts": {**own.prompts, **changed}}
    return validate(OwnPrompts, merged, str(path))


def _text_unless_key(text: str | None) -> str:
    """Return the text, or "" if it looks like a prompt key."""
    return "" if text is None or _KEY.fullmatch(text) else text


def _read_clone(path: Path, own: OwnPrompts) -> OfficialPrompts:
    """Parse the prompts from a clone, or from its `definitions.py`, without running its code."""
    if path.is_dir():
        usual = [path / name for name in _DEFINITION_PATHS]
        path = next(filter(Path.is_file, usual), usual[0])
    constants, scripts = _constants(path), path.resolve().parent
    system, lead_in = _system_message(scripts.parent / "run.py"), _lead_in(scripts / "utils.py")
    parts = {"system message": system, "lead-in to the options": lead_in}
    lacking = tuple(name for name, text in parts.items() if text is None)
    return OfficialPrompts(constants, system or own.system, lead_in or "Options: ", lacking)


class _NotLiteralError(Exception):
    """An expression that cannot be evaluated without running code, or is too large."""

    def __init__(self, node: ast.expr) -> None:
        self.line = node.lineno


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
    tasks = names.get(_CONSTANTS)
    if isinstance(tasks, _NotLiteralError):
        raise InputError(
            f"{path}, line {tasks.line}: the prompts need code to be run, or are too large.",
            "write that value as a literal, an earlier name, or an f-string over earlier names.",
        )
    if not isinstance(tasks, dict) or not all(isinstance(task, dict) for task in tasks.values()):
        raise InputError(
            f"{path} has no dict {_CONSTANTS} of tasks.",
            f"give a clone of FudanCVL/AVI-Bench, or its {_DEFINITION_PATHS[0]}.",
        )
    return tasks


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
