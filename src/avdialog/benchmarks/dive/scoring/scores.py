"""DIVE's decision, timing and quality scores, and their chance levels."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.benchmarks.streams import blind
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.data.items import Item
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.answers import Checks, read_checks, read_description, read_warning
from avdialog.scoring.cues import Timeline
from avdialog.scoring.figures import percentiles
from avdialog.scoring.statistics import Estimate, Statistics, sparse_ratio
from avdialog.scoring.timing import (
    MERGE_MS,
    QUICK_MERGE_MS,
    SECONDS_A_WORD,
    Slot,
    SlotMatch,
    Utterance,
    match_slots,
)

#: The judge's role.
QUALITY = "quality"

#: Each is null where it is undefined. The summary has their means over the tasks.
RATES = ("window_response_rate", "early", "late", "missed", "decision", "latency")
GRADES = ("quality", "overall")
YIELD = "yield_latency"
_TIMINGS = dict(zip(RATES, ("on time", "early", "late", "missed"), strict=False))
_COUNTS = (
    *("speak", "silent", "kept", "false_alarms", "right", "credit", "graded"),
    *("delay", "delays", "yielding", "yields", *_TIMINGS.values()),
)
#: The range in seconds that a confidence interval assumes for an unobserved latency.
_LATENCY_BOUNDS = (0.0, 6.0)


def passes_checks(
    text: str, checks: Mapping[str, Any], task: str = "", reference: str = "", context: str = ""
) -> bool:
    """Return whether `text` commits to a spelling of each `accept` entry, and to no `reject` one.

    In VTI and SPI the model intervenes, so it may object to a value, and in SPI it must.

    >>> checks = {"accept": [["blue"], ["left"]], "reject": ["red", "right"]}
    >>> corrected = "Red goes left. Sorry, blue goes left."
    >>> passes_checks(corrected, checks), passes_checks("Blue.", checks)
    (True, False)
    """
    accept, reject = tuple(map(tuple, checks["accept"])), tuple(checks["reject"])
    wanted = Checks(accept, reject, reference, context, corrects=task == "VTI")
    return _passes(text, wanted, task, bool(checks.get("describes")))


# The blind policies say the same few words thousands of times.
@lru_cache(maxsize=256)
def _passes(text: str, wanted: Checks, task: str, describes: bool) -> bool:
    if describes:
        return read_description(text, wanted)
    if task in ("VTI", "SPI"):
        return read_warning(text, wanted, required=task == "SPI")
    return read_checks(text, wanted).right


def answers_slot(text: str, slot: Mapping[str, Any], task: str) -> bool:
    """Return whether `text` passes the checks of a slot that has them."""
    reference, context = slot.get("reference") or "", slot.get("context") or ""
    return passes_checks(text, slot["checks"], task, reference, context)


@dataclass(frozen=True)
class InstanceResult:
    """One instance's utterances matched to its slots, with the grade of each answer."""

    item: Item
    timeline: Timeline
    match: SlotMatch
    #: False for an instance with no prediction, which keeps no silent slot either.
    present: bool
    #: By answered slot: whether the answer is right. None if answers cannot be graded.
    right: Mapping[int, bool] | None
    #: The judge's reasons, by answered slot.
    reasons: Mapping[int, str]

    def kept(self, slot: int) -> bool:
        """Return whether the model stayed silent in a silent slot."""
        return self.present and slot not in self.match.broken


def merge_gap(task: str) -> int:
    """Return the task's gap in milliseconds for merging neighbouring utterances."""
    return QUICK_MERGE_MS if task == "CAT" else MERGE_MS


def match_reply(item: Item, reply: JournalRecord | None) -> SlotMatch:
    """Match a reply's utterances to the item's slots, as they were played."""
    played = Timeline.of(item.hidden, reply.output if reply else None).played
    slots = [Slot.of(slot, played) for slot in item.hidden["slots"]]
    utterances = map(Utterance.of, reply.output["utterances"] if reply else ())
    return match_slots(slots, utterances, merge_gap(item.task), revising=item.task == "ORA")


def slot_step(slot: int) -> str:
    """Return the step name under which a slot's verdict is stored."""
    return f"slot-{slot + 1}"


def _why_no_quality(items: Sequence[Item], outputs: TrialOutputs) -> str | None:
    """Return why the answers cannot be graded, or None if they can."""
    replies = (outputs.replies.get(item.key) for item in items)
    if any(reply and reply.output.get("untranscribed") for reply in replies):
        return "the speech was not transcribed"
    slots = (slot for item in items for slot in item.hidden["slots"] if slot["expect"] == "speak")
    if QUALITY in outputs.verdicts or all(slot.get("checks") for slot in slots):
        return None
    return "these references need a --judge"


def instance_results(items: Sequence[Item], outputs: TrialOutputs) -> Iterator[InstanceResult]:
    """Yield the result of each instance of one task that is not left out."""
    graded = _why_no_quality(items, outputs) is None
    for item in items:
        if item.key in outputs.left_out:
            continue
        reply = outputs.earning_reply(item)
        match, right, reasons = match_reply(item, reply), {}, {}
        for slot in match.answers:
            if graded and QUALITY in outputs.verdicts:
                verdict = outputs.verdicts[QUALITY][item.key].output["cases"][slot_step(slot)]
                right[slot], reasons[slot] = verdict["right"], verdict.get("reason", "")
            elif graded:
                right[slot] = answers_slot(match.text(slot), item.hidden["slots"][slot], item.task)
        timeline = Timeline.of(item.hidden, reply.output if reply else None)
        yield InstanceResult(
            item, timeline, match, reply is not None, right if graded else None, reasons
        )


def count_slots(result: InstanceResult) -> dict[str, float]:
    """Return one instance's additive counts: slots by timing, credit, latency and false alarms."""
    match, counts = result.match, dict.fromkeys(_COUNTS, 0.0)
    for number, slot in enumerate(match.slots):
        if not slot.speak:
            counts["silent"] += 1
            counts["kept"] += result.kept(number)
            continue
        timing = match.timing(number)
        counts["speak"] += 1
        counts[timing] += 1
        if result.right and result.right.get(number):
            counts["right"] += 1
            counts["credit"] += 1 if timing == "on time" else 0.5
    delays, yields = match.latencies(), match.yield_latencies()
    return counts | {
        "false_alarms": match.false_alarms,
        "graded": result.right is not None,
        "delay": sum(delays),
        "delays": len(delays),
        "yielding": sum(yields),
        "yields": len(yields),
    }


def reduce_counts(sums: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Compute rates and scores from summed counts, omitting those that are undefined."""
    speak, answered = sums["speak"], sums["speak"] - sums["missed"]
    fractions = {name: (100 * sums[timing], speak) for name, timing in _TIMINGS.items()}
    fractions["decision"] = (
        50 * (answered * sums["silent"] + sums["kept"] * speak),
        speak * sums["silent"],
    )
    fractions["kept_silent"] = 100 * sums["kept"], sums["silent"]
    fractions["latency"] = sums["delay"], sums["delays"]
    fractions[YIELD] = sums["yielding"], sums["yields"]
    if sums["graded"][0] == sums["n"][0]:
        credit = sums["credit"]
        fractions["quality"] = 100 * sums["right"], answered
        fractions["score"] = 200 * credit, credit + speak + sums["false_alarms"]
    return {
        name: sparse_ratio(above, below) for name, (above, below) in fractions.items() if below[0]
    }


def _totals(scores: Mapping[str, Estimate]) -> dict[str, Estimate]:
    if "decision" not in scores:
        return {}
    return {"decision": (100 - scores["missed"] + scores["kept_silent"]) / 2}


def task_statistics(items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
    """Score one task's instances."""
    seconds = {"latency": _LATENCY_BOUNDS, YIELD: _LATENCY_BOUNDS}
    statistics = Statistics(reduce_counts, bounds_of=seconds, totals=_totals)
    statistics.counts = Counter(false_alarms=0, missing=0)
    if why := _why_no_quality(items, outputs):
        statistics.no_total = f"overall rests on quality, and {why}"
    for result in instance_results(items, outputs):
        statistics.add(result.item.group, count_slots(result), result.item.key)
        missing = outputs.count_missing([result.item])
        statistics.counts.update(false_alarms=result.match.false_alarms, missing=missing)
    return statistics


def failures(statistics: Mapping[str, Statistics]) -> dict[str, Counter[str]]:
    """Count by kind and task the answers that were missed, mistimed, unasked for or wrong."""
    found: dict[str, Counter[str]] = {}
    for task, each in ((task, each) for task, each in statistics.items() if each.groups):
        sums = {name: round(total) for name, total in each.sums().items()}
        answers = sums["speak"] - sums["missed"]
        counts = {
            "silence where it should answer": sums["missed"],
            "an answer that comes too early": sums["early"],
            "an answer that comes too late": sums["late"],
            "speech where none is wanted": sums["false_alarms"],
            "a wrong answer": 0 if each.no_total else answers - sums["right"],
        }
        for kind, count in counts.items():
            found.setdefault(kind, Counter())[task] = count
    return found


def results_by_task(run: ScoringInputs) -> dict[str, list[InstanceResult]]:
    """Return the instance results of all a run's trials, by task."""
    return {
        task: [result for trial in run.trials for result in instance_results(items, trial)]
        for task, items in run.items.items()
    }


def summary(
    scores: Mapping[str, Estimate], run: ScoringInputs
) -> dict[str, Estimate | float | None]:
    """Return the run's summary: means over tasks, latency percentiles and counts."""
    by_task = results_by_task(run)
    every = [result for some in by_task.values() for result in some]
    values: dict[str, Estimate | float | None] = {}
    for name in (*RATES, *GRADES):
        keys = (task if name == "overall" else f"{task}.{name}" for task in by_task)
        defined = [scores[key] for key in keys if key in scores]
        values[name] = np.mean(defined, axis=0) if defined else None
    # A mean over only those tasks that can be graded would pass for one over all.
    if any(result.right is None for result in every):
        values |= dict.fromkeys(GRADES)
    cues = {
        task: sum(len(r.match.yield_latencies()) for r in some) for task, some in by_task.items()
    }
    yielding = {task: n for task, n in cues.items() if f"{task}.{YIELD}" in scores}
    means = [scores[f"{task}.{YIELD}"] for task in yielding]
    values[YIELD] = np.average(means, axis=0, weights=list(yielding.values())) if means else None
    values |= percentiles("latency", [s for each in every for s in each.match.latencies()])
    values |= percentiles(YIELD, [s for each in every for s in each.match.yield_latencies()])
    values["false_alarms"] = sum(result.match.false_alarms for result in every)
    if not by_task or any(trial.left_out for trial in run.trials):
        values = dict.fromkeys(values)
    items = [item for some in run.items.values() for item in some]
    return values | {"instances": len(items), "missing": run.trials[0].count_missing(items)}


_PLAYS = 100
_POLICIES = {
    **blind.EXTREMES,
    **{f"a random word every {n} s": blind.periodic(n, SECONDS_A_WORD) for n in (2, 5, 8, 12)},
}


def blind_chance_levels(benchmark: Benchmark, run: ScoringInputs) -> dict[str, ChanceLevel]:
    """Return chance levels: the scores of the best policy that speaks by the clock alone.

    One policy serves all tasks of a measure, since the best for each task would profit from luck.
    """
    scores = {
        name: blind.policy_scores(benchmark, run, name, policy, len(_POLICIES), _PLAYS)
        for name, policy in _POLICIES.items()
    }
    levels = _best(scores, ["decision", *(f"{task}.decision" for task in run.items)])
    graded = ["overall", *run.items]
    if QUALITY not in run.trials[0].verdicts and "overall" in scores[blind.SILENCE]:
        return levels | _best(scores, graded)
    # No judge has graded the policies: it might find none of their words right, or all.
    least, most = (
        _best(_judged_policies(benchmark, run, right), graded) for right in (False, True)
    )
    how = (
        "a range, since no judge has graded the blind policies: it is the best one's score if none "
        "of its answers is right, and if all are"
    )
    return levels | {n: ChanceLevel(least[n].value, how, most=most[n].value) for n in most}


_PolicyScores = Mapping[str, Mapping[str, ChanceLevel]]


def _best(scores: _PolicyScores, names: Sequence[str]) -> dict[str, ChanceLevel]:
    """Return the levels of the policy that does best on the tasks. `names` starts with a total."""
    best = max(scores.values(), key=lambda s: sum(s[n].value for n in names[1:] if n in s))
    # Silence needs no luck, so no task's chance level is below it.
    return {
        name: max(best[name], scores[blind.SILENCE].get(name, best[name]), key=lambda c: c.value)
        for name in names
        if name in best
    }


def _judged_policies(benchmark: Benchmark, run: ScoringInputs, right: bool) -> _PolicyScores:
    """Score each policy as if a judge had given all its answers the same verdict."""

    def verdict(item: Item) -> JournalRecord:
        cases = {slot_step(n): {"right": right} for n in range(len(item.hidden["slots"]))}
        return JournalRecord(item.key, output={"cases": cases})

    verdicts = {QUALITY: {i.key: verdict(i) for items in run.items.values() for i in items}}
    return {
        name: blind.policy_scores(benchmark, run, name, policy, len(_POLICIES), verdicts=verdicts)
        for name, policy in _POLICIES.items()
    }
