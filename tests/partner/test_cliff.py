"""The rule that declares a cliff, and the choice of lengths."""

import numpy as np
import pytest

from avdialog.benchmarks.partner.data.rows import to_item
from avdialog.benchmarks.partner.protocol import LENGTHS, plan_context_sweep
from avdialog.benchmarks.partner.scoring.diagnostics import find_cliff
from avdialog.scoring.figures import Observation
from support.turns_on_film import turn_row


def noisy(seed, means, metric="overall", groups=20):
    """Two items a group, each with a level of its own and fresh noise at every length."""
    rng = np.random.default_rng(seed)
    own = rng.normal(0, 10, 2 * groups)

    def scores(mean):
        if metric == "accuracy":
            return 100.0 * (100 * rng.random(2 * groups) < mean + own)
        return (np.round((mean + own + rng.normal(0, 20, 2 * groups)) / 20) * 20).clip(20, 100)

    return {
        length: [Observation(str(n // 2), score) for n, score in enumerate(scores(mean))]
        for length, mean in zip(LENGTHS, means, strict=True)
    }


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["overall", "accuracy"])
def test_a_flat_noisy_model_is_flagged_in_at_most_five_of_a_hundred_seeds(metric):
    flagged = [find_cliff(noisy(seed, [60] * 5, metric), metric)[1] for seed in range(100)]
    assert sum(map(bool, flagged)) <= 5


@pytest.mark.parametrize(
    ("means", "after"),
    [
        ([80, 80, 80, 40, 40], 4),
        ([40, 60, 80, 80, 40], 8),
        ([80, 40, 40, 40, 40], 1),
        ([40, 50, 60, 70, 80], None),
    ],
)
def test_a_cliff_is_placed_after_the_last_good_length(means, after):
    assert find_cliff(noisy(0, means), "overall")[1] == after


@pytest.mark.parametrize(
    ("fall", "groups", "after"), [(4.9, 500, None), (5, 500, 1), (60, 4, None)]
)
def test_a_cliff_is_both_large_and_sure(fall, groups, after):
    short = [Observation(str(n), 90.0) for n in range(groups)]
    long = [Observation(str(n), 90.0 - fall + (-1) ** n) for n in range(groups)]
    assert find_cliff({1: short, 16: long}, "overall")[1] == after


@pytest.mark.parametrize(
    ("sizes", "setting", "lengths", "kept"),
    [
        ([16] * 4, True, [1, 2, 4, 8, 16], 4),
        ([3, 5, 5, 9], True, [1, 2, 4], 3),
        ([3] * 100 + [8] * 20, True, [1, 2, 4, 8], 20),
        ([3, 5, 5, 9], (1, 9), [1, 9], 1),
        ([1, 1], True, [1], 0),
    ],
)
def test_the_ladder_is_the_longest_that_the_data_supports(sizes, setting, lengths, kept):
    found = plan_context_sweep(
        "next_turn", [to_item(turn_row(n, size)) for n, size in enumerate(sizes)], setting
    )
    assert (found.lengths, len(found.items)) == (lengths, kept)
