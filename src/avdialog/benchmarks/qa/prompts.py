"""The wording around a question: templates, their fields, and a user's file of them."""

import re
from collections.abc import Collection
from pathlib import Path
from string import ascii_uppercase

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.readers import read_toml
from avdialog.data.items import Item

CHOICE = "{question}\n{choices}\nAnswer with the letter of the best option, and nothing else."
OPEN = "{question}"

#: The argument of a LaTeX command, as in \boxed{X}, is no field.
_FIELD = re.compile(r"(\\[a-z]+)?\{(\w+)\}")
_FIELDS = ("question", "choices", "choices_inline", "choices_list")


def fill(template: str, item: Item) -> str:
    """Put an item's question and options into a template. Their own braces stay text."""
    options = zip(ascii_uppercase, item.inputs["options"], strict=False)
    lines = [f"{letter}. {text}" for letter, text in options if text]
    texts = item.inputs["prompt"], "\n".join(lines), "; ".join(lines), repr(lines)
    values = dict(zip(_FIELDS, texts, strict=True))
    return _FIELD.sub(lambda field: field[0] if field[1] else values[field[2]], template).strip()


def shows_letters(template: str) -> bool:
    return "{choices" in template


def check_template(template: str) -> None:
    for command, field in _FIELD.findall(template):
        if not command and field not in _FIELDS:
            raise unknown_name_error("field of a prompt", field, _FIELDS)


def check_fits(template: str, item: Item, *, is_spoken: bool) -> None:
    """Raise if a template would leave out an item's question or options."""
    if item.inputs["prompt"] and "{question}" not in template:
        raise InputError("the prompt leaves out the question.", "put {question} in it.")
    unseen = (text for text in item.inputs["options"] if text.lower() not in template.lower())
    if not (is_spoken or shows_letters(template)) and any(unseen):
        raise InputError("the prompt leaves out the options.", "put {choices} in it.")


def read_prompts(file: str, tasks: Collection[str]) -> dict[str, str]:
    """Read `--prompts`: a `system` message, a `prompt` for all tasks, or one by a task's name."""
    known = {name.lower(): name for name in ("prompt", "system", *tasks)}
    prompts = {}
    for name, text in read_toml(Path(file).expanduser()).items():
        try:
            if name.lower() not in known:
                raise unknown_name_error("prompt", name, known.values())
            if not isinstance(text, str):
                raise InputError(f'"{name}" is no text.', f'write {name} = "...".')
            if name.lower() != "system":
                check_template(text)
        except InputError as error:
            raise error.at(file) from None
        prompts[known[name.lower()]] = text
    return prompts
