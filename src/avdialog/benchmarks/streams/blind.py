"""Blind policies, which speak by the clock alone and give a stream's chance levels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from random import Random

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import ChanceLevel, as_chance_levels
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.cues import EVENT_STARTS, Span, Timeline
from avdialog.scoring.statistics import Estimate

#: From a stream's duration and the number of the play to the spans in which the policy speaks.
Policy = Callable[[float, int], Sequence[Span]]
SILENCE = "never speaking"
EXTREMES: dict[str, Policy] = {
    SILENCE: lambda duration, play: [],
    "never stopping": lambda duration, play: [(0, duration)],
}


def periodic(period: int, seconds: float) -> Policy:
    """Return the policy that speaks for `seconds`, once in each period."""
    return partial(_periodic, period, seconds)


def _periodic(period: int, seconds: float, duration: float, play: int) -> list[Span]:
    return [(at, at + seconds) for at in range(period, int(duration) + 1, period)]


def policy_scores(
    benchmark: Benchmark,
    run: ScoringInputs,
    name: str,
    policy: Policy,
    among: int,
    plays: int = 1,
    verdicts: Mapping[str, Mapping[str, JournalRecord]] | None = None,
) -> dict[str, ChanceLevel]:
    """Score a policy, with random words, on a run's items. Cued events follow its speech.

    A task's items are played again until there are `plays`, since on a few the words are luck.
    """
    rng, plays_made = Random(name), count()

    def reply(item: Item) -> JournalRecord:
        task, blind = benchmark.get_task(item.task), replace(item, hidden={})
        duration, play = item.inputs["duration"], next(plays_made)
        timeline = Timeline.of(item.hidden).following(policy(duration, play))
        utterances = [
            {"start": start, "end": end, "text": task.random_reply(blind, rng)}
            for start, end in policy(timeline.played(duration), play)
        ]
        output = {"utterances": utterances, EVENT_STARTS: timeline.starts}
        return JournalRecord(item.key, output=output)

    every = [item for items in run.items.values() for item in items]
    outputs = TrialOutputs({item.key: reply(item) for item in every}, verdicts or {})
    scores: dict[str, Estimate] = {}
    for each, items in run.items.items():
        scores |= benchmark.get_task(each).sampled_scores(items, reply, plays, first=outputs)
    summary = benchmark.summarise(scores, replace(run, trials=[outputs]))
    how = f"the score of {name} on these items, the best of {among} ways to speak by the clock"
    return as_chance_levels({**scores, **summary}, how)
