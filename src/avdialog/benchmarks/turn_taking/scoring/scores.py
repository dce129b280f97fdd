"""The statistics of each task of `turn_taking`, a run's summary and its chance levels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import SCORE, ChanceLevel
from avdialog.benchmarks.streams import blind
from avdialog.benchmarks.task import GUESSES
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.benchmarks.turn_taking.scoring import official
from avdialog.benchmarks.turn_taking.scoring.outcomes import Exchange, exchanges
from avdialog.benchmarks.turn_taking.tasks import INTERRUPTION, TASKS, Rules, is_covered
from avdialog.data.items import Item
from avdialog.scoring.cues import Span
from avdialog.scoring.figures import percentiles
from avdialog.scoring.statistics import Estimate, Statistics, sparse_means
from avdialog.scoring.timing import SECONDS_A_WORD

YIELD, TALK_OVER, UNTESTED = "yield_latency", "talk_over", "untested"
#: The range that an interval assumes for each figure that is no percentage.
_BOUNDS = {
    **dict.fromkeys(("latency", YIELD), (0.0, 7.0)),
    **dict.fromkeys(("frequency", "jsd"), (0.0, 1.0)),
    official.RELEVANCE: (0.0, 5.0),
}
_FIGURES = (SCORE, TALK_OVER, official.TAKEOVER, *_BOUNDS)
_POLICIES = {
    **blind.EXTREMES,
    **{
        f"talking for {seconds} s in every {period} s": blind.periodic(period, seconds)
        for period, seconds in ((3, 2), (5, 3), (7, 4), (8, 6), (12, 8))
    },
}
_AT_RANDOM = "talking at random"
#: The mean seconds of silence between random utterances, and the most words of one.
_RANDOM_GAP, MOST_RANDOM_WORDS = 5, 15
UNCOVERED = {
    "strict": "a model's own backchannels are scored only under --rules official",
    "official": "only version 1 of Full-Duplex-Bench has official figures",
}


def figures(exchange: Exchange, outputs: TrialOutputs, rules: Rules) -> Mapping[str, float | None]:
    """Return one instance's figures. Those that it does not test are absent or None."""
    if rules == "official":
        return official.figures(exchange, outputs)
    rates = {SCORE: exchange.verdict[0], TALK_OVER: exchange.talks_over}
    return {
        **{name: None if flag is None else 100 * flag for name, flag in rates.items()},
        "latency": exchange.latency,
        YIELD: exchange.yield_latency,
    }


def statistics_of(measured: Iterable[tuple[Item, Mapping[str, float | None]]]) -> Statistics:
    """Return the statistics of each figure's mean, over the instances that have it."""
    means = partial(sparse_means, _FIGURES)
    statistics = Statistics(means, bounds_of=_BOUNDS, counts=Counter({UNTESTED: 0}))
    for item, values in measured:
        row = {name: values.get(name) or 0 for name in _FIGURES}
        row |= {f"{name} n": values.get(name) is not None for name in _FIGURES}
        statistics.add(item.group, row, item.key)
        statistics.counts[UNTESTED] += values[SCORE] is None
    untested, count = statistics.counts[UNTESTED], len(statistics.groups)
    if 2 * untested > count:
        statistics.no_total = (
            f"fewer than half of its items were tested: in {untested} of {count}, the answer had "
            "ended before the user's sound"
        )
    return statistics


def task_statistics(items: Sequence[Item], outputs: TrialOutputs, rules: Rules) -> Statistics:
    """Score one task's instances."""
    covered, played = (
        [i for i in items if is_covered(i, rules)],
        list(exchanges(items, outputs, rules)),
    )
    why = why_unscored(played, outputs, rules) if covered else UNCOVERED[rules]
    statistics = statistics_of((e.item, figures(e, outputs, rules)) for e in played if not why)
    statistics.unscored = why
    statistics.counts["missing"] = outputs.count_missing(covered)
    if 0 < len(covered) < len(items):
        statistics.notes = [f"{len(covered)} of its {len(items)} items count: {UNCOVERED[rules]}"]
    return statistics


def why_unscored(played: Sequence[Exchange], outputs: TrialOutputs, rules: Rules) -> str | None:
    """Return why these rules cannot score one task's instances, if they cannot."""
    if rules == "official":
        return official.why_unscored(played, outputs)
    interruptions = (each for each in played if each.item.task == INTERRUPTION and each.output)
    if any(
        (e.output or {}).get("timed_words") and is_covered(e.item, "official")
        for e in interruptions
    ):
        return "an interruption's output.json omits the first answer, so score its output.wav"
    return None


def exchanges_by_task(
    run: ScoringInputs, rules: Rules
) -> dict[str, list[tuple[Exchange, TrialOutputs]]]:
    """Return the instances of all a run's trials, each with its trial, where they can be scored."""
    by_task = {}
    for task, items in run.items.items():
        trials = [(list(exchanges(items, trial, rules)), trial) for trial in run.trials]
        if not any(why_unscored(played, trial, rules) for played, trial in trials):
            by_task[task] = [(each, trial) for played, trial in trials for each in played]
    return by_task


def latencies(played: Iterable[Exchange]) -> tuple[list[float], list[float]]:
    """Return the response latencies and the yield latencies that were seen."""
    pairs = [(each.latency, each.yield_latency) for each in played]
    return [a for a, _ in pairs if a is not None], [b for _, b in pairs if b is not None]


def summary(
    scores: Mapping[str, Estimate], run: ScoringInputs, rules: Rules
) -> dict[str, Estimate | float | None]:
    """Return the geometric mean of the tasks, and the figures that pool all their instances."""
    if rules == "official":  # Full-Duplex-Bench has no total
        return {"overall": None}
    played = {t: [each for each, _ in some] for t, some in exchanges_by_task(run, rules).items()}
    responses, yields = latencies(each for some in played.values() for each in some)
    turns = {task: sum(e.talks_over is not None for e in some) for task, some in played.items()}
    turns = {task: count for task, count in turns.items() if f"{task}.{TALK_OVER}" in scores}
    rates = [scores[f"{task}.{TALK_OVER}"] for task in turns]
    has_all = all(task in scores for task in TASKS)
    values: dict[str, Estimate | float | None] = {
        "overall": np.prod([scores[t] / 100 for t in TASKS], axis=0) ** (1 / len(TASKS)) * 100
        if has_all
        else None,
        TALK_OVER: np.average(rates, axis=0, weights=list(turns.values())) if rates else None,
        **percentiles("latency", responses),
        **percentiles(YIELD, yields),
    }
    return dict.fromkeys(values) if any(trial.left_out for trial in run.trials) else values


def chance_levels(benchmark: Benchmark, run: ScoringInputs) -> dict[str, ChanceLevel]:
    """Return the scores of the blind policy that does best overall.

    No score's level is below that of random talk or silence, which need no lucky rhythm.
    """
    among = len(_POLICIES) + 1
    scored = {
        name: blind.policy_scores(benchmark, run, name, policy, among)
        for name, policy in _POLICIES.items()
    }
    sampled = blind.policy_scores(benchmark, run, _AT_RANDOM, _random_talk, among, GUESSES)
    scored[_AT_RANDOM] = {name: replace(level, sampled=True) for name, level in sampled.items()}

    def merit(levels: Mapping[str, ChanceLevel]) -> tuple[float, float]:
        overall = levels["overall"].value if "overall" in levels else 0
        return overall, sum(levels[task].value for task in run.items if task in levels)

    rivals = (max(scored.values(), key=merit), scored[_AT_RANDOM], scored[blind.SILENCE])
    found = {n: [each[n] for each in rivals if n in each] for n in ("overall", *TASKS)}
    return {name: max(some, key=lambda c: c.value) for name, some in found.items() if some}


def _random_talk(duration: float, play: int) -> list[Span]:
    """Talk as `baseline:random` does: in each silent second, one time in five."""
    rng, spans, second = Random(play), list[Span](), 1.0
    while second <= duration:
        if rng.random() < 1 / _RANDOM_GAP:
            spans.append((second, second + rng.randint(1, MOST_RANDOM_WORDS) * SECONDS_A_WORD))
            second = float(int(spans[-1][1]))
        second += 1
    return spans


def failures(statistics: Mapping[str, Statistics]) -> dict[str, Counter[str]]:
    """Count by task the tested items that the model did not pass."""
    counts: Counter[str] = Counter()
    for task, each in ((task, each) for task, each in statistics.items() if each.groups):
        sums = each.sums()
        counts[task] = round(sums[f"{SCORE} n"] - sums[SCORE] / 100)
    return {"speech or silence at the wrong time": counts}
