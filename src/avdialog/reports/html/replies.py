"""The names of outcomes on the page, and a run's failures grouped by cause."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from avdialog.reports.item_results import ReplyRow

OUTCOMES = {
    "right": "right",
    "high": "rated 80 or more",
    "partly": "partly right",
    "middling": "rated 50 to 80",
    "wrong": "wrong",
    "low": "rated below 50",
    "unanswered": "unanswered",
    "cut_off": "cut off, not right",
    "refused": "refused",
    "missing": "missing",
    "failed": "failed",
    "pending": "not done yet",
    "untested": "not tested",
    "unscored": "not scored",
}
#: What each outcome means, for a legend.
OUTCOME_MEANINGS = {
    "right": "The answer is right",
    "high": "The judges gave it 80 points or more of 100",
    "partly": "Some of the answer is right",
    "middling": "The judges gave it 50 to 80 points of 100",
    "wrong": "The answer is wrong, or a check on it is",
    "low": "The judges gave it under 50 points of 100",
    "unanswered": "No answer can be read from the reply",
    "cut_off": "The reply stopped at the token limit, with no right answer",
    "refused": "The model or its service refused",
    "missing": "The saved predictions have no reply",
    "failed": "The request, or a verdict on its reply, ended in an error",
    "pending": "The request, or a verdict on its reply, has not been made",
    "untested": "The model had finished before the sound that was to test it",
    "unscored": "It enters no score, and its card says why",
}
#: The outcomes of the filter for all that is not right. The rest are right, or have no result.
NOT_RIGHT = (
    *("partly", "middling", "wrong", "low", "unanswered"),
    *("cut_off", "refused", "missing", "failed"),
)

_MAX_ERRORS = 12
_MAX_CHARS = 110
_CAUSE_OF_OUTCOME = {
    "unanswered": "The reply holds no answer that can be read",
    "refused": "The model refused",
    "missing": "The predictions have no reply",
    "pending": "Not done yet",
}
_STEP = re.compile(r"^(?:turn \d+|(\w+), [\w-]+): ")
#: What differs from one item to the next: quotations, files, ids and numbers but a status.
_ITEM_SPECIFIC = re.compile(
    r"""(HTTP \d{3}\b)|"[^"]*"|(?<!\w)b?'[^']*'|[^\s:(]*(?:\d|/|\w\.\w)[^\s:]*(?<![.,;)])"""
)


@dataclass
class FailureCause:
    """One cause of failure, with the replies that have it."""

    text: str
    #: The first message in full.
    example: str | None
    #: The indexes of the replies.
    replies: list[int] = field(default_factory=list)


def failure_causes(replies: Sequence[ReplyRow]) -> list[FailureCause]:
    """Group failures by cause, most common first. A cut-off reply may have two causes."""
    by_text: dict[str, FailureCause] = {}
    for number, reply in enumerate(replies):
        for text, example in causes_of(reply):
            by_text.setdefault(text, FailureCause(text, example)).replies.append(number)
    causes = sorted(by_text.values(), key=lambda cause: -len(cause.replies))
    rare = [cause for cause in causes if cause.example][_MAX_ERRORS:]
    if len(rare) < 2:
        return causes
    others = sorted(number for cause in rare for number in cause.replies)
    merged = {cause.text for cause in rare}
    kept = [cause for cause in causes if cause.text not in merged]
    return [*kept, FailureCause(f"{len(rare)} rarer errors", rare[0].example, others)]


def error_pattern(message: str) -> str:
    """Reduce an error message to the part that it shares with others of the same cause.

    >>> error_pattern("turn 3: HTTP 500: request req_8f2 failed after 3 tries.")
    'HTTP 500: request … failed after … tries.'
    >>> error_pattern("clips/a b.mp4: no such file.")
    '…: no such file.'
    """
    line = _STEP.sub(lambda step: f"{step[1]}: " if step[1] else "", message[:500].strip())
    line = re.sub(r"^[^:]+\.\w{2,4}: ", "…: ", line.partition("\n")[0])
    line = _ITEM_SPECIFIC.sub(lambda match: match[1] or "…", line)
    return line if len(line) <= _MAX_CHARS else f"{line[:_MAX_CHARS]}…"


def causes_of(reply: ReplyRow) -> Iterator[tuple[str, str | None]]:
    if reply.error:
        answered = reply.record and "error" not in reply.record.output
        stage = "Verdict" if answered else "Request"
        yield f"{stage} failed: {error_pattern(reply.error)}", reply.error
    elif reply.outcome in _CAUSE_OF_OUTCOME:
        yield _CAUSE_OF_OUTCOME[reply.outcome], None
    if reply.prediction.check == "zeroed":
        yield "The answer was right, and its check question failed", None
    if reply.record and reply.record.output.get("cut_off"):
        yield "The reply was cut off at the limit on its length", None
