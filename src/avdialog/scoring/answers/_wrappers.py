"""Take off what surrounds an answer: thinking, control tokens, fences, tags, boxes and JSON."""

import re

from avdialog.scoring.answers._fields import is_status
from avdialog.scoring.answers._text import bounded
from avdialog.scoring.replies import own_answer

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


def visible(reply: str) -> str:
    """Return the part of a reply addressed to the reader, without markup that has no meaning.

    JSON that only reports an error or a status gives "".
    """
    text = bounded(own_answer(_ANSI.sub("", reply)).text)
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
        text = _MARKED.sub(lambda found: _as_final(found[1] or found[2] or ""), text)
    return text


def _unescape(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " "


def _as_final(value: str) -> str:
    return f"\nfinal answer: {value.strip()}\n"
