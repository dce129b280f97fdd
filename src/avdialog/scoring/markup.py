"""Removal of Markdown and emoji from a chat reply, shared by TTS and word error rates."""

import re
import unicodedata

_LINK = re.compile(r"!?\[([^\[\]\n]{0,500})\]\([^()\s]{0,2000}\)")
_TAG = re.compile(r"</?(?:b|i|u|p|br|em|strong|code|sub|sup|ul|ol|li) ?/?>", re.I)
# A code fence, a rule, or the marks that begin a heading, a quotation or a list item.
_BLOCK = re.compile(r"(?:```|~~~)[\w+#-]*$|[-=_*|:\s]+$|(?:(?:#{1,6}|[-+*•])\s+|>\s*)+")
_EMPHASIS = re.compile(r"(\d ?\* ?(?=\d))|[*`]+|~~")
_PICTURES = re.compile(
    "[_|•\u2190-\u21ff\u2300-\u23ff\u2500-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
)
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060\u20e3\ufe00-\ufe0f\ufeff\U000e0000-\U000e007f]")


def strip_markup(text: str) -> str:
    """Put `text` on one line without Markdown or emoji. A line break after a word ends a sentence.

    >>> strip_markup("## Try this\\n- **Breathe** 😀\\n- Read [a book](https://example.org)")
    'Try this. Breathe. Read a book'
    """
    text = _TAG.sub(" ", _LINK.sub(r"\1", _INVISIBLE.sub("", text)))
    lines = [line for line in map(_plain_line, text.splitlines()) if line]
    ended = [
        f"{line}." if unicodedata.category(line[-1])[0] in "LMN" else line for line in lines[:-1]
    ]
    return " ".join(ended + lines[-1:])


def _plain_line(line: str) -> str:
    line = line.strip()
    if block := _BLOCK.match(line):
        line = line[block.end() :]
    line = _EMPHASIS.sub(lambda match: match[1] or "", line)
    return " ".join(_PICTURES.sub(" ", line).split())
