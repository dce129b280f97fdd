"""JSON and TOML as people type them: slips with one meaning are mended, and the rest named."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from avdialog.base.errors import InputError

MAX_DEPTH = 100

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_TYPED = r'(?P<curly>[“”][^“”"\n]*[“”])|(?P<wide>[\xa0\u3000\u200b，：＝])'
# A comment after a value is not taken, since it may be the rest of a text with a stray quote.
_JSON_SLIPS = re.compile(
    rf"{_STRING}|{_TYPED}|(?P<idle>,(?=\s*[}}\]])|^[ \t]*(?://|#).*)"
    r"|(?P<block>^[ \t]*/\*(?s:.*?)(?:\*/|\Z))",
    re.MULTILINE,
)
_TOML_SLIPS = re.compile(
    r'"""(?s:\\.|.)*?(?:"{3,5}|\Z)'
    rf"|'''(?s:.*?)(?:'{{3,5}}|\Z)|{_STRING}|'[^'\n]*'?|#.*|{_TYPED}"
)
_NARROW = str.maketrans("\xa0\u3000\u200b，：＝", "   ,:=")
_LONG_KEY = re.compile(rf"\.(?:[\w \t-]+\.){{{MAX_DEPTH}}}")
_BETWEEN = re.compile(r"\s*(?:,\s*)?")
_BACKSLASH = "a backslash starts an escape here", "write paths with /, and any other as \\\\."


class _RepeatedKeyError(ValueError):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if value != fields[name]:
                raise _RepeatedKeyError(name)
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def json_at(text: str, start: int) -> tuple[Any, int]:
    """The strict JSON value there, and its end. Raises `ValueError` or `RecursionError`."""
    value, end = _DECODER.raw_decode(text, start)
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
        for _ in _levels(value):
            pass
    return value, end


def parse_json(text: str, where: str, *, several: bool = False) -> list[tuple[int, Any]]:
    """The value with its first line or, if `several` may follow one another, each of them."""
    try:
        return _json_values(text, where, several)
    except InputError as error:
        if not isinstance(error.__cause__, json.JSONDecodeError):
            raise
    return _json_values(_JSON_SLIPS.sub(_mended, text), where, several)


def parse_toml(text: str, where: str) -> dict[str, Any]:
    text = _TOML_SLIPS.sub(_mended, text)
    try:
        # The parser's time and memory grow with the square of a key's parts.
        if _LONG_KEY.search(_TOML_SLIPS.sub("x", text)):
            raise RecursionError
        table = tomllib.loads(text)
        values = [value for level in _levels(table) for value in level]
    except tomllib.TOMLDecodeError as error:
        cause, fix = _toml_cause(text, str(error))
        raise InputError(
            f"{where}: not valid TOML: {error}{cause and ': '}{cause}.", fix
        ) from error
    except (RecursionError, ValueError) as error:
        raise _past_limit(where, error) from None
    if any(isinstance(value, str) and re.search("[\b\f]", value) for value in values):
        raise InputError(
            f"{where}: a backslash before b or f, as in \\boxed, makes a control character.",
            "write \\\\, or put the text in 'single quotes'.",
        )
    return table


def _levels(value: Any) -> Iterator[list[Any]]:
    """The values at each depth, without recursion. Raises `RecursionError` past the limit."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        yield level
        nests = (each for each in level if isinstance(each, dict | list))
        level = [v for nest in nests for v in (nest.values() if isinstance(nest, dict) else nest)]
        if not level:
            return
    raise RecursionError


def _mended(found: re.Match[str]) -> str:
    """Of the same length, so that an error keeps its line and column."""
    text = found[0]
    if found.lastgroup == "curly":
        return f'"{text[1:-1]}"'
    if found.lastgroup == "wide":
        return text.translate(_NARROW)
    if found.lastgroup == "idle" or (found.lastgroup == "block" and text.endswith("*/")):
        return re.sub(".", " ", text)
    return text


def _json_values(text: str, where: str, several: bool) -> list[tuple[int, Any]]:
    values: list[tuple[int, Any]] = []
    start = len(text) - len(text.lstrip())
    line, counted = 1, 0
    several = several and not text.startswith("[", start)
    while not values or start < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            if values and not several:
                raise json.JSONDecodeError("Extra data", text, start)
            value, end = json_at(text, start)
        except json.JSONDecodeError as error:
            raise _not_json(error, where, start, several) from error
        except _RepeatedKeyError as error:
            place = f"{where}, line {line}" if several else where
            raise InputError(
                f'{place}: "{error.args[0][:80]}" is given twice in one object.', "remove one."
            ) from None
        except (RecursionError, ValueError) as error:
            raise _past_limit(f"{where}, line {line}", error) from None
        values.append((line, value))
        between = _BETWEEN.match(text, end)
        start = between.end() if between else end
    return values


def _not_json(error: json.JSONDecodeError, where: str, start: int, lines: bool) -> InputError:
    text, at = error.doc, error.pos
    # A row that is not closed shows only on the next line.
    if lines and (end := text.find("\n", start, at)) >= 0 and text[start:end].strip() != "{":
        at = end
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    here = text[at : at + 8]
    fix = "correct it there; a file that ends early was cut off while being written."
    cause = error.msg
    if "escape" in cause:
        cause, fix = _BACKSLASH
    elif here.startswith(("'", "True", "False", "None")):
        cause, fix = (
            "Python's single quotes or words",
            "write it with json.dumps, not str or print.",
        )
    elif here.startswith(("//", "/*", "#")):
        cause, fix = "a comment after a value", "remove it, or give it a line of its own."
    elif here.startswith(tuple("“”‘’")):
        cause, fix = "a curly quote", 'write straight ones (").'
    elif not re.search(r"[{\[]", text[:200]) and re.search("[,;\t]", text[:200]):
        cause, fix = "it looks like a table", "save it as JSON Lines, with an object for each row."
    return InputError(f"{where}, line {line}, column {column}: not valid JSON ({cause}).", fix)


def _toml_cause(text: str, message: str) -> tuple[str, str]:
    """The line itself is never shown, since it could hold a key."""
    numbered = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(numbered[1]) - 1 if numbered else -1]
    if text.lstrip().startswith("{"):
        return "it looks like JSON", 'write a line of name = "value" for each setting.'
    if re.search("Unescaped|hex value|Escaped", message):
        return _BACKSLASH[0], "write paths with /, or put the text in 'single quotes'."
    if re.search("overwrite|twice|Duplicate", message):
        return "a name is given twice", "remove one."
    if re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
        return "", "write true or false in lower case."
    if re.search(r"=\s*-?\d+,\d", line):
        return "a comma in a number", "write decimals with a point, and thousands with nothing."
    if re.match(r"\s*[\w-]+\s*:", line):
        return "it looks like YAML", 'write name = "value".'
    if "Invalid value" in message or re.search("[“”‘’]", line):
        return "", 'put text in straight quotes, as in name = "value".'
    return "", "correct that line."


def _past_limit(where: str, error: Exception) -> InputError:
    deep = f"nested too deeply, past the limit of {MAX_DEPTH} levels"
    what = deep if isinstance(error, RecursionError) else "a number of thousands of digits"
    return InputError(f"{where}: {what}.", "check that this is the right file.")
