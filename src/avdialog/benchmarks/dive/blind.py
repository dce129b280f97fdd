"""DIVE's floors: the best that speaking by the clock alone scores on a run's items."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from avdialog.benchmarks.dive.outcomes import QUALITY
from avdialog.benchmarks.floors import floors_of, scores_of
from avdialog.benchmarks.interface import Basis, Benchmark, Evidence
from avdialog.benchmarks.shown import Floor
from avdialog.runs.journal import Line
from avdialog.scoring.statistics import Estimate

_SECONDS_A_WORD = 0.4
_SILENCE = "never speaking"


def _periodic_words(period: int, duration: float) -> list[tuple[float, float]]:
    return [(at, at + _SECONDS_A_WORD) for at in range(period, int(duration) + 1, period)]


#: Blind policies, each a function from a stream's duration to the spans in which it speaks.
_POLICIES: dict[str, Callable[[float], list[tuple[float, float]]]] = {
    _SILENCE: lambda duration: [],
    "never stopping": lambda duration: [(0, duration)],
    **{
        f"a random word every {period} s": partial(_periodic_words, period)
        for period in (2, 5, 8, 12)
    },
}


def blind_floors(benchmark: Benchmark, run: Basis) -> dict[str, Floor]:
    """Return chance levels: the scores of the best policy that speaks by the clock alone.

    One policy serves all tasks of a measure, since the best for each task would profit from luck.
    """
    scores = {name: _policy_scores(benchmark, run, name) for name in _POLICIES}
    measures = {"decision": [f"{task}.decision" for task in run.items]}
    # No judge grades the policies, so a judged run has a chance level for its timing alone.
    if QUALITY not in run.trials[0].verdicts:
        measures["overall"] = list(run.items)
    found: dict[str, Floor] = {}
    for measure, names in measures.items():
        totals = {p: sum(s[n].value for n in names if n in s) for p, s in scores.items()}
        best = scores[max(totals, key=totals.__getitem__)]
        for name in (name for name in (measure, *names) if name in best):
            # Silence needs no luck, so no task's chance level is below it.
            found[name] = max(best[name], scores[_SILENCE][name], key=lambda floor: floor.value)
    return found


def _policy_scores(benchmark: Benchmark, run: Basis, policy: str) -> dict[str, Floor]:
    rng, replies = random.Random(policy), {}
    for item in (item for items in run.items.values() for item in items):
        blind = replace(item, hidden={})
        utterances = [
            {"start": start, "end": end, "text": benchmark.random_reply(blind, rng)}
            for start, end in _POLICIES[policy](item.inputs["duration"])
        ]
        replies[item.key] = Line(item.key, output={"utterances": utterances})
    evidence = Evidence(replies, {}, {}, (), ())
    scores: dict[str, Estimate] = {}
    for task, items in run.items.items():
        scores |= scores_of(task, benchmark.statistics(task, items, evidence))
    summary = benchmark.summarise(scores, replace(run, trials=[evidence]))
    how = f"the score of {policy} on these items, from among {len(_POLICIES)} blind policies"
    return floors_of({**scores, **summary}, how)
