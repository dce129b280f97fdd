"""The words that are put to the model: ours, a user's changes to ours, or the official ones."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from avdialog.base.errors import InputError, unknown
from avdialog.base.reading import read_json, read_toml
from avdialog.base.validation import validate
from avdialog.base.writing import digest
from avdialog.benchmarks.avi.clone import Clone, read_clone
from avdialog.benchmarks.avi.tasks import TASKS, folder_of
from avdialog.data.fields import folded
from avdialog.data.items import Item
from avdialog.runs.manifest import PromptRecord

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
        """Return the name and digest that a run stores for these prompts."""
        name = "avdialog" if self == own_prompts() else "custom"
        return PromptRecord(name=name, digest=digest(self.model_dump()))


@dataclass(frozen=True)
class OfficialPrompts:
    """The official repository's prompts, joined as the official code joins them."""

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
        """Return the name and digest that a run stores for these prompts."""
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
        return _official_prompts(read_clone(path), own)
    given = read_json(path) if path.suffix.lower() == ".json" else read_toml(path)
    if not isinstance(given, dict) or not isinstance(given.get("prompts", {}), dict):
        raise InputError(f"{path}: not a table of prompts.", 'write prompt_avm = "..." and so on.')
    given = folded(given)
    top_level = {key: text for key, text in given.items() if key.startswith("prompt_")}
    changed = {**top_level, **given.get("prompts", {})}
    if unknown_keys := [key for key in changed if key not in own.prompts]:
        raise unknown("prompt", unknown_keys[0], own.prompts).at(str(path))
    rest = {key: value for key, value in given.items() if key not in top_level}
    merged = {**own.model_dump(), **rest, "prompts": {**own.prompts, **changed}}
    return validate(OwnPrompts, merged, str(path))


def _official_prompts(clone: Clone, own: OwnPrompts) -> OfficialPrompts:
    parts = {"system message": clone.system, "lead-in to the options": clone.lead_in}
    return OfficialPrompts(
        clone.constants,
        clone.system or own.system,
        clone.lead_in or "Options: ",
        tuple(name for name, found in parts.items() if found is None),
    )


def _text_unless_key(text: str | None) -> str:
    """Return the text, or "" if it looks like a prompt key."""
    return "" if text is None or _KEY.fullmatch(text) else text
