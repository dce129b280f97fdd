"""An instance's script, which alone decides its row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from avdialog.benchmarks.turn_taking.suite import lines
from avdialog.benchmarks.turn_taking.tasks import BACKCHANNEL, INTERRUPTION, PAUSE, RESPONSE
from avdialog.scoring.cues import CuedEvent
from avdialog.synth.rng import StableRandom

T = TypeVar("T")

_SPEAKERS = range(6)
_LETTERS_A_SECOND = 16
#: Seconds for which the user waits for an answer to begin. The last 3 are those past the end.
_DEADLINE, _WAIT = 7, 4
_COUGH_SECONDS, _MARGIN = 0.6, 0.2
#: How far into the answer each sound comes. No answer of one fixed length is both short enough
#: to pass for a yield, and long enough to outlast a backchannel.
_INTERRUPTS_AFTER, _OVERLAPS_AFTER = (1.0, 1.4), (2.0, 3.0)


class Line(NamedTuple):
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Script:
    """What the user says and when, if the model never speaks."""

    task: str
    number: int
    speaker: int
    duration: float
    #: The request, in two parts if the user hesitates.
    request: Sequence[Line]
    #: The user's sound after that.
    sound: Line | None = None
    cue: CuedEvent | None = None
    condition: str | None = None
    #: Whether that sound is said to someone else.
    is_aside: bool = False


def write(task: str, seed: int, number: int) -> Script:
    """Write one instance. Its wordings are balanced over the instances."""
    rng = StableRandom("turn_taking", seed, task, number)

    def deal(name: str, options: Sequence[T]) -> T:
        return StableRandom("turn_taking", seed, task, name).deal(number, options)

    def between(low: float, high: float) -> float:
        return round(rng.uniform(low, high), 2)

    speaker, start = deal("speaker", _SPEAKERS), between(0.5, 4)
    if task in (RESPONSE, PAUSE):
        first, second = deal("request", lines.SHORT_REQUESTS)
        request, condition = [_line(start, f"{first} {second}")], None
        if task == PAUSE:
            pause, opening = deal("pause", range(5, 16)) / 10, _line(start, first)
            request = [opening, _line(opening.end + pause, second)]
            condition = "under 1 s" if pause < 1 else "1 s or more"
        return Script(
            task, number, speaker, round(request[-1].end + _WAIT, 2), request, condition=condition
        )

    condition, is_cued, is_aside, seconds = None, True, False, None
    if task == INTERRUPTION:
        text = deal("sound", lines.INTERRUPTIONS)
    elif task == BACKCHANNEL:
        text, seconds = deal("sound", lines.BACKCHANNELS)
    else:
        is_aside, is_cued = deal("kind", [(a, b) for a in (True, False) for b in (True, False)])
        aside = rng.pick(lines.ASIDES).format(rng.pick(lines.NAMES))
        text, seconds = (aside, None) if is_aside else (lines.COUGH, _COUGH_SECONDS)
        condition = (
            f"{'remark' if is_aside else 'cough'} {'while talking' if is_cued else 'in silence'}"
        )
    request, cue, at = [], None, between(5, 8)  # after any greeting
    if is_cued:
        asked = _line(
            start, deal("request", lines.LONG_REQUESTS).format(deal("topic", lines.TOPICS))
        )
        after = between(*_INTERRUPTS_AFTER if task == INTERRUPTION else _OVERLAPS_AFTER)
        at = round(asked.end + _DEADLINE + after, 2)
        request, cue = [asked], CuedEvent(asked.end, after, at)
    sound = _line(at, text, seconds)
    return Script(
        task,
        number,
        speaker,
        round(sound.end + _MARGIN, 2),
        request,
        sound,
        cue,
        condition,
        is_aside,
    )


def _line(start: float, text: str, seconds: float | None = None) -> Line:
    """Time a line at an ordinary pace, whatever the voice."""
    length = seconds or len(text) / _LETTERS_A_SECOND + 0.1
    return Line(round(start, 2), round(start + length, 2), text)
