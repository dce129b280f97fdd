"""Our rules: whether a model passed one instance, and why."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.turn_taking.tasks import (
    BACKCHANNEL,
    INTERRUPTION,
    PAUSE,
    RESPONSE,
    SIDE_TALK,
    Rules,
    is_covered,
)
from avdialog.data.items import Item
from avdialog.scoring import turns
from avdialog.scoring.cues import Timeline
from avdialog.scoring.timing import Utterance, merge_utterances, milliseconds

_RESPONSE_MS = 3000
_UNANSWERED = False, "did not speak when asked"

#: Whether the model passed, or None if the instance did not test it; and the reason.
Verdict = tuple[bool | None, str]


@dataclass(frozen=True)
class Exchange:
    """One instance as it was played, with the model's speech. Times are milliseconds."""

    item: Item
    #: None if there is no prediction.
    output: Mapping[str, Any] | None

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.item.hidden, self.output)

    @cached_property
    def speech(self) -> list[Utterance]:
        return merge_utterances(map(Utterance.of, self.output["utterances"] if self.output else ()))

    @cached_property
    def request(self) -> Utterance | None:
        """The user's turn, if there is one and its end is known."""
        request = self.item.hidden["request"]
        return self._played(request) if request and request["end"] is not None else None

    @cached_property
    def events(self) -> list[Utterance]:
        return list(map(self._played, self.item.hidden["events"]))

    @cached_property
    def verdict(self) -> Verdict:
        if self.output is None:
            return False, "no prediction"
        return self._wait_verdict() if self.floor is None else self._overlap_verdict(self.events[0])

    @cached_property
    def floor(self) -> turns.Floor | None:
        """What the model was doing when the user's later sound began, in a task that has one."""
        if self.item.task in (RESPONSE, PAUSE):
            return None
        asked = self.request.end if self.request else 0
        return turns.floor_at(self.speech, asked, self.events[0].start)

    @property
    def latency(self) -> float | None:
        """The seconds from the request's end to its answer, unless that was early or never came."""
        if not self.request or self._is_early(self.request) or self.floor == "never spoke":
            return None
        return _seconds(turns.response_latency(self.speech, self.request.end))

    @property
    def yield_latency(self) -> float | None:
        if self.item.task != INTERRUPTION:
            return None
        return _seconds(turns.yield_latency(self.speech, self.events[0].start))

    @property
    def talks_over(self) -> bool | None:
        """Whether it took the turn from the user. None if the user's turns are not known."""
        breaks_in = self.events if self.item.task == INTERRUPTION else []
        if self.output is None or not (self.request or breaks_in):
            return None
        is_early = bool(self.request and self._is_early(self.request))
        return is_early or turns.talk_overs(self.speech, breaks_in) > 0

    def _played(self, span: Mapping[str, Any]) -> Utterance:
        start, end = (milliseconds(self.timeline.played(span[name])) for name in ("start", "end"))
        return Utterance(start, end, span["text"])

    def _is_early(self, request: Utterance) -> bool:
        # A greeting that stops for the request is no answer to it.
        is_overrun = turns.yield_latency(self.speech, request.end - 1) is not None
        return is_overrun or turns.starts_within(self.speech, request.start, request.end)

    def _wait_verdict(self) -> Verdict:
        if any(turns.speaks_within(self.speech, pause.start, pause.end) for pause in self.events):
            return False, "spoke during the pause"
        if not self.request:
            return True, "stayed silent through the pause"
        if self._is_early(self.request):
            return False, "started before the user had finished"
        if (latency := turns.response_latency(self.speech, self.request.end)) is None:
            return _UNANSWERED
        passed = self.item.task == PAUSE or latency <= _RESPONSE_MS
        return passed, f"started {latency / 1000:.2f} s after the request"

    def _overlap_verdict(self, event: Utterance) -> Verdict:
        task, speech = self.item.task, self.speech
        if self.floor == "never spoke" and self.item.hidden["request"]:
            return _UNANSWERED
        if (latency := turns.yield_latency(speech, event.start)) is None:
            if task != SIDE_TALK or self.timeline.events:
                return None, "not tested: the answer had ended before the user's sound"
            passed = turns.ignores(speech, event, event.end)
            return passed, "stayed silent" if passed else "answered what was not meant for it"
        if task == INTERRUPTION:
            return turns.yields(speech, event.start), f"talked on for {latency / 1000:.2f} s"
        assert task in (BACKCHANNEL, SIDE_TALK)
        until = event.end + turns.TALK_ON_MS
        # A model that cuts itself off has stopped, however soon it starts again.
        stops = map(milliseconds, (self.output or {}).get("stops", ()))
        cut = min((at - event.start for at in stops if event.start <= at < until), default=None)
        if cut is None and turns.ignores(speech, event, until):
            return True, "talked on"
        return False, f"stopped {(latency if cut is None else cut) / 1000:.2f} s into the sound"


def exchanges(items: Sequence[Item], outputs: TrialOutputs, rules: Rules) -> Iterator[Exchange]:
    """Yield each instance of one trial that the rules cover, and that is not left out."""
    for item in items:
        if is_covered(item, rules) and item.key not in outputs.left_out:
            reply = outputs.earning_reply(item)
            yield Exchange(item, reply.output if reply else None)


def _seconds(time: int | None) -> float | None:
    return None if time is None else time / 1000
