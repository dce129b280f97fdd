import numpy as np
import pytest
from scipy import stats

from avdialog.scoring.figures import Observation, paired_difference
from avdialog.scoring.statistics import (
    Statistics,
    bootstrap_scores,
    confidence_interval,
    t_quantile,
)


def accuracy(marks, groups=None):
    statistics = Statistics(lambda sums: {"score": 100 * sums["right"] / sums["n"]})
    for number, mark in enumerate(marks):
        statistics.add(str(groups[number] if groups else number), {"right": mark})
    return bootstrap_scores(statistics, "task")["score"]


def test_the_interval_agrees_with_scipy():
    marks = np.random.default_rng(0).random(300) < 0.6
    theirs = stats.bootstrap((100.0 * marks,), np.mean, method="percentile", rng=0)
    assert confidence_interval(accuracy(marks)) == pytest.approx(
        theirs.confidence_interval, abs=0.7
    )


def test_copies_within_a_group_do_not_narrow_the_interval():
    marks = [1, 0, 1, 1] * 10
    copied = accuracy(marks * 5, groups=list(range(40)) * 5)
    assert confidence_interval(copied) == pytest.approx(confidence_interval(accuracy(marks)))


def test_the_order_of_items_does_not_matter():
    marks, groups = [1, 0, 0, 1, 1], list("abcde")
    assert confidence_interval(accuracy(marks, groups)) == confidence_interval(
        accuracy(marks[::-1], groups[::-1])
    )


@pytest.mark.parametrize("count", [1, 2, 20, 300])
def test_agreement_of_all_groups_is_not_shown_as_certainty(count):
    bound = 100 * 0.05 ** (1 / count)
    assert confidence_interval(accuracy([1] * count)) == pytest.approx((bound, 100), abs=2)
    assert confidence_interval(accuracy([0] * count)) == pytest.approx((0, 100 - bound), abs=2)


@pytest.mark.parametrize("groups", [5, 10, 30])
def test_few_groups_give_about_a_t_interval(groups):
    marks = 0.5 + stats.norm.ppf((np.arange(groups) + 0.5) / groups) / 50
    low, high = stats.ttest_1samp(100 * marks, 0).confidence_interval()
    ours = confidence_interval(accuracy(marks))
    assert ours[1] - ours[0] == pytest.approx(high - low, rel=0.15)


@pytest.mark.parametrize(("groups", "sure"), [(1, False), (4, False), (6, True)])
def test_a_small_difference_in_which_few_groups_agree_is_not_sure(groups, sure):
    gap = paired_difference(
        *([Observation(str(n), score) for n in range(groups)] for score in (61, 60))
    )
    assert (gap.value, gap.low > 0, gap.high < 5) == (1, sure, sure)


@pytest.mark.parametrize(("right", "count"), [(1, 30), (97, 100), (40, 100), (499, 500)])
def test_single_items_give_about_wilsons_interval(right, count):
    theirs = stats.binomtest(right, count).proportion_ci(method="wilson")
    ours = confidence_interval(accuracy([1] * right + [0] * (count - right)))
    assert ours == pytest.approx(np.multiply(theirs, 100), abs=50 / count)


@pytest.mark.parametrize("degrees", [1, 1.5, 3, 4, 19, 5000])
@pytest.mark.parametrize("level", [95, 99.8])
def test_student_agrees_with_scipy_in_the_far_tails(degrees, level):
    expected = stats.t.ppf(0.5 + level / 200, degrees)
    assert t_quantile(degrees, level) == pytest.approx(expected, rel=0.002)


def test_four_flips_among_ties_are_no_sure_difference():
    def gap(flips):
        ones = [Observation(str(n), 100.0 * (n < flips)) for n in range(100)]
        return paired_difference(ones, [Observation(str(n), 0) for n in range(100)])

    assert (gap(4).is_surely_above(0), gap(6).is_surely_above(0)) == (False, True)
