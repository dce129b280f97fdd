"""Why replies failed, with the messages of one cause put together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from avdialog.results.page.replies import Reply

_MOST_ERRORS = 12
_MAX_CHARS = 110
_PLAIN = {
    "unanswered": "The reply holds no answer that can be read",
    "refused": "The model refused",
    "missing": "The predictions have no reply",
    "pending": "Not done yet",
}
_STEP = re.compile(r"^(?:turn \d+|(\w+), [\w-]+): ")
#: What differs from one item to the next: quotations, files, ids and numbers but a status.
_PARTICULAR = re.compile(
    r"""(HTTP \d{3}\b)|"[^"]*"|(?<!\w)b?'[^']*'|[^\s:]*(?:\d|/|\w\.\w)[^\s:]*(?<![.,;)])"""
)


@dataclass
class Cause:
    text: str
    #: The first message in full.
    example: str | None
    #: The replies' places in their list.
    replies: list[int] = field(default_factory=list)


def causes_of(replies: Sequence[Reply]) -> list[Cause]:
    """The commonest first. A reply that was cut off may have another cause too."""
    found: dict[str, Cause] = {}
    for number, reply in enumerate(replies):
        for text, example in _causes(reply):
            found.setdefault(text, Cause(text, example)).replies.append(number)
    causes = sorted(found.values(), key=lambda cause: -len(cause.replies))
    rare = [cause for cause in causes if cause.example][_MOST_ERRORS:]
    if len(rare) < 2:
        return causes
    others = sorted(number for cause in rare for number in cause.replies)
    gone = {cause.text for cause in rare}
    kept = [cause for cause in causes if cause.text not in gone]
    return [*kept, Cause(f"{len(rare)} rarer errors", rare[0].example, others)]


def pattern(message: str) -> str:
    """
    >>> pattern("turn 3: HTTP 500: request req_8f2 failed after 3 tries.")
    'HTTP 500: request … failed after … tries.'
    >>> pattern("clips/a b.mp4: no such file.")
    '…: no such file.'
    """
    line = _STEP.sub(lambda step: f"{step[1]}: " if step[1] else "", message[:500].strip())
    line = re.sub(r"^[^:]+\.\w{2,4}: ", "…: ", line.partition("\n")[0])
    line = _PARTICULAR.sub(lambda found: found[1] or "…", line)
    return line if len(line) <= _MAX_CHARS else f"{line[:_MAX_CHARS]}…"


def _causes(reply: Reply) -> Iterator[tuple[str, str | None]]:
    if reply.error:
        answered = reply.line and "error" not in reply.line.output
        yield f"{'Verdict' if answered else 'Request'} failed: {pattern(reply.error)}", reply.error
    elif reply.outcome in _PLAIN:
        yield _PLAIN[reply.outcome], None
    if reply.line and reply.line.output.get("cut_off"):
        yield "The reply was cut off at the limit on its length", None
