"""Extraction of the answer text from thinking, control tokens, fences, tags and JSON."""

import re
from typing import Any

from avdialog.scoring.answers.text import nfkc, normalise, truncate_middle
from avdialog.scoring.json_parser import json_or_literal
from avdialog.scoring.replies import extract_answer

MAX_WRAPPERS = 4
#: Keys, as `normalise` leaves them, under which models put their whole answer.
WRAPPER_KEYS = frozenset(
    {"answer", "answers", "final answer", "result", "results", "output", "response", "data"}
    | {"prediction", "predictions", "objects", "detections", "items"}
)
#: Keys that say something about the answer, and name no class.
METADATA_KEYS = frozenset(
    {"reason", "reasoning", "explanation", "thought", "thinking", "note", "notes", "description"}
    | {"confidence", "score", "total", "count", "id", "error", "status", "code", "message"}
    | {"status code", "error code", "detail", "success"}
)
#: The metadata keys that cannot hold an answer in words or a number.
_STATUS = METADATA_KEYS - {"reason", "reasoning", "explanation", "description", "total", "count"}
_JSON_FENCE = re.compile(r"```(?:json)?")

# A terminal's colour codes, also as a log spells them out, and its links and titles.
_ANSI = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]{0,40}[ -/]{0,4}[@-~]|\\(?:x1[bB]|u001[bB]|033|e)\[[\d;]{0,40}m"
    r"|\x1b\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\)|\x1b\(B"
)
_LINK = re.compile(r"!?\[([^\[\]\n]{0,500})\]\([^()\s]{0,100}[/.][^()\s]{2,2000}\)")
_STRUCK = re.compile(r"~~[^~\n]{1,200}~~")
_CONTROL = re.compile(r"<\|[^<>|]{0,40}\|>|</?s>|<(?:eos|pad|end_of_turn)>")
_FENCE = re.compile(r"```(?:[a-z]{2,12}(?=[ \t]*\n(?!\s*```)))?")
_LATEX = re.compile(r"\\(?:text|math)[a-z]{0,6} ?\{([^{}]{0,400})\}")
_MARKED = re.compile(
    r"<(?:final_)?answer>((?:(?!</?(?:final_)?answer>).)*)(?:</(?:final_)?answer>)?"
    r"|\\?boxed ?\{((?:[^{}]|\{[^{}]{0,400}\}){0,400})\}",
    re.I | re.S,
)
_FIELD = re.compile(
    r"""[{,]\s{0,40}["'](?:(?:final|correct|selected|best|my)[ _]?)?"""
    r"""(?P<key>answers?|答案|choices?|option|selected|selection|prediction|result|label|count)"""
    r"""["']\s{0,40}:\s{0,40}"""
    r"""(?P<value>"(?:[^"\\]|\\.){0,400}"|'[^']{0,400}'|\[[^\[\]]{0,400}\]|[^,{}\n]{1,400})""",
    re.I,
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nt]")
_TAG = re.compile(r"</?(?:b|i|p|u|br|em|strong|code|span|div|response|output)>")

_CUE = re.compile(
    r"(?:\banswer[\s*_]{0,8}(?:[:=]|(?:is|would be|should be)\b)"
    r"|答案(?:应该)?[是为:])[\s*_:]{0,40}",
    re.I,
)
_END = re.compile(r"[\n。;!?]|\.(?!\d)|,? (?:because|since)\b|,? ?因为|, (?:\w+ )?not\b", re.I)


def is_status(reply: str) -> bool:
    """Return whether the whole reply is JSON that holds only an error or status metadata.

    >>> is_status('{"error": {"code": 3}}'), is_status('{"score": 1}'), is_status('{"dogs": 3}')
    (True, True, False)
    """
    text = _JSON_FENCE.sub("", reply).strip() if "{" in reply else ""
    return text.startswith(("{", "[")) and _is_status(json_or_literal(text), MAX_WRAPPERS)


def _is_status(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return bool(depth and value) and all(_is_status(each, depth - 1) for each in value)
    members = normalised_members(value)
    others = (
        key in WRAPPER_KEYS and depth and _is_status(each, depth - 1)
        for key, each in members.items()
        if key not in _STATUS
    )
    return bool(members) and (reports_error(members) or all(others))


def reports_error(members: dict[str, Any]) -> bool:
    """Return whether a JSON object has a non-empty `error`, `errors` or `refusal`."""
    return any(map(members.get, ("error", "errors", "refusal")))


def normalised_members(value: Any) -> dict[str, Any]:
    """Return a dict with its keys normalised, or an empty dict for any other value."""
    if not isinstance(value, dict):
        return {}
    return {normalised_key(key): each for key, each in value.items()}


def normalised_key(key: Any) -> str:
    """Fold a key's case, spaces, hyphens and underscores. Return "" if not text or an index."""
    if isinstance(key, str):
        return normalise(key)
    return str(key) if type(key) is int and 0 <= key < 10**9 else ""


def visible_text(reply: str) -> str:
    """Return the part of a reply addressed to the reader, without markup that has no meaning.

    JSON that only reports an error or a status gives "".
    """
    text = truncate_middle(extract_answer(_ANSI.sub("", reply)).text)
    if is_status(text):
        return ""
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "~~" in text:
        text = _STRUCK.sub(" ", text)
    if "<" in text:
        text = _TAG.sub(" ", _CONTROL.sub(" ", text))
    if "```" in text:
        text = _FENCE.sub("\n", text)
    return text.strip()


def unwrap(text: str) -> str:
    """Rewrite tagged, boxed and JSON answers as `final answer:` lines."""
    if "{" in text:
        text = _LATEX.sub(r"\1", text)
        if fields := list(_FIELD.finditer(text)):
            # "choices" and the like may only repeat the question, so "answer" goes first.
            named = [f for f in fields if f["key"].lower() in ("answer", "answers", "答案")]
            value = _ESCAPE.sub(_unescape, (named or fields)[-1]["value"])
            return "" if value.strip() == "null" else _as_final(value)
    if "<" in text or "boxed" in text:
        text = _MARKED.sub(lambda match: _as_final(match[1] or match[2] or ""), text)
    return text


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else " "


def _as_final(value: str) -> str:
    return f"\nfinal answer: {value.strip()}\n"


def stated_answer(reply: str | None) -> str:
    """Return the normalised final answer, or the whole normalised reply if it marks none.

    >>> stated_answer("It has four strings. The answer is electric_bass.")
    'electric bass'
    >>> stated_answer("**Left**")
    'left'
    """
    text = visible_text(reply or "")
    unwrapped = nfkc(unwrap(text))
    if not unwrapped:
        return ""
    _, *answers = _CUE.split(unwrapped)
    return normalise(_END.split(answers[-1], maxsplit=1)[0] if answers else text)
