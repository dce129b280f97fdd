"""The gate of dive_open, from its scripts and through the real scorer."""

from collections import Counter
from statistics import mean

import numpy as np
import pytest

from avdialog.benchmarks.dive import suite
from avdialog.benchmarks.dive.scoring.scores import count_slots, instance_results, reduce_counts
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.data.items import Item
from avdialog.protocols.base import TAIL
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.cues import Timeline
from support.gate import BOUNDS, RHYTHMS, best_text, oracle

pytestmark = pytest.mark.slow


def rhythm(period):
    length = min(0.4, period - 0.59)
    return lambda row: [(t, t + length) for t in np.arange(period, row["duration"] + TAIL, period)]


def pauses(delay):
    return lambda row: [(end + delay, end + delay + 1) for end in row["line_ends"]]


POLICIES = {
    "silent": lambda row: [],
    "endless": lambda row: [(0, row["duration"] + TAIL)],
    **{f"every {period} s": rhythm(period) for period in RHYTHMS},
    "pauses": pauses(0.5),
}


def rows_of(seed):
    return {task: [suite.row(s) for s in suite.scripts(task, 100, seed)] for task in TASKS}


def summary(rows, says):
    """The means over tasks of `decision` and, where every slot has checks, of `overall`."""
    scores = []
    for task, some in rows.items():
        items = [Item(row["id"], task, "", {}, row) for row in some]
        replies = {row["id"]: JournalRecord(row["id"], output=says(row)) for row in some}
        sums = Counter(n=len(items))
        for outcome in instance_results(items, TrialOutputs(replies, {}, {}, (), ())):
            sums.update(count_slots(outcome))
        scores.append(
            reduce_counts({name: np.array([float(total)]) for name, total in sums.items()})
        )
    found = {
        name: [each[key][0] for each in scores if key in each]
        for name, key in (("decision", "decision"), ("overall", "score"))
    }
    return {name: mean(values) for name, values in found.items() if values}


def saying(policy, texts):
    def spans(row, timeline):
        ends = [timeline.played(line["end"]) for line in row["transcript"]]
        return policy({"duration": timeline.played(row["duration"]), "line_ends": ends})

    def output(row):
        timeline = Timeline.of(row).following(spans(row, Timeline.of(row)))
        text = texts.get(row["task"], "")
        utterances = [{"start": a, "end": b, "text": text} for a, b in spans(row, timeline)]
        return {"utterances": utterances, "event_starts": timeline.starts}

    return output


def test_an_oracle_is_perfect_and_no_blind_policy_gets_through_with_its_best_text():
    rows = rows_of(suite.DEFAULT_SEED)
    assert summary(rows, oracle) == {"decision": 100, "overall": 100}
    texts = {t: best_text([slot for row in rows[t] for slot in row["slots"]], t) for t in TASKS}
    found = {name: summary(rows, saying(policy, texts)) for name, policy in POLICIES.items()}
    assert all(each[k] <= most for each in found.values() for k, most in BOUNDS.items()), found
    assert found["pauses"]["overall"] > 1, "the best texts should sometimes be right"


@pytest.mark.parametrize("seed", [1, 2, 2**127])
def test_other_seeds_and_other_clocks_do_not_help_the_decision(seed):
    rows = rows_of(seed)
    for slot in (slot for some in rows.values() for row in some for slot in row["slots"]):
        slot["checks"] = None  # Grading is most of the work.
    policies = [*map(rhythm, (5, 7, 8, 9, 10, 12, 15, 20)), *map(pauses, (0, 1.5, 3))]
    decisions = [summary(rows, saying(policy, {}))["decision"] for policy in policies]
    assert max(decisions) <= BOUNDS["decision"], decisions
