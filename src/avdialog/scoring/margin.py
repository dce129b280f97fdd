"""Non-inferiority: whether no score of a second run is worse than the first's by a margin."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from avdialog.scoring.differences import PairedDifference
from avdialog.scoring.statistics import TINY, Estimate

Verdict = Literal["ship", "hold", "cannot_tell"]

#: One-sided, and for each score alone: a ship needs all of them, so their errors do not add up.
#: Half of the 5% is left for a second look, once more items have been run.
_RARE_LOSS_QUANTILE = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class MarginTest:
    """One score's difference, and how much worse the second run may be in it."""

    difference: PairedDifference
    #: In the score's own unit.
    margin: float
    #: 1 if higher is better, and otherwise -1. A gain is the difference times this.
    sign: int
    #: The interval of the difference.
    low: float
    high: float

    @classmethod
    def of(
        cls, difference: PairedDifference, level: float, margin: float, higher_is_better: bool
    ) -> "MarginTest":
        """Test a difference, by its interval at `level`, widened for rare failures of either run.

        A t interval knows only the spread that it saw. Fifty ratings that differ a little would
        pass for close, though the second run fails outright on one item in fifty.
        """
        low, high = difference.interval(level)
        down, up = (max(_least_gain(difference, sign), -difference.width) for sign in (1, -1))
        return cls(
            difference, margin, 1 if higher_is_better else -1, min(low, down), max(high, -up)
        )

    @property
    def gain(self) -> float:
        return self.sign * self.difference.gap

    @property
    def verdict(self) -> Verdict:
        least, most = sorted((self.sign * self.low, self.sign * self.high))
        if least > TINY - self.margin:
            return "ship"
        return "hold" if most < -TINY - self.margin else "cannot_tell"


def joint_verdict(tests: Collection[MarginTest]) -> Verdict:
    """Hold if any score is worse by more than its margin, and ship if none can be."""
    verdicts = {test.verdict for test in tests}
    return "hold" if "hold" in verdicts else "ship" if verdicts == {"ship"} else "cannot_tell"


def rare_loss_reach(variance: Estimate, third: Estimate, worst: Estimate) -> Estimate:
    """Return how far below its mean a sum may lie, had one more group lost `worst`.

    `variance` and `third` are the cumulants of the losses in a Bayesian bootstrap. The quantile is
    that of a gamma distribution with the same skew, by Wilson and Hilferty's formula.
    """
    variance = variance + worst**2 + TINY**2
    skew = np.clip((third + 2 * worst**3) / variance**1.5, 1e-3, 2)
    quantile = 2 / skew * ((1 - skew**2 / 36 + skew * _RARE_LOSS_QUANTILE / 6) ** 3 - 1)
    reach: Estimate = worst + quantile * variance**0.5
    return reach


def _least_gain(difference: PairedDifference, sign: int) -> float:
    """Return Gaffke's lower bound on the difference times `sign`.

    It is that of a Bayesian bootstrap with one more group, at the worst. For losses that are all or
    nothing, it is Clopper and Pearson's. In an aggregate, that group joins the task in which it
    would weigh most.
    """
    variance = third = worst = 0.0
    for share in difference.shares.values():
        losses, groups = -sign * (share.effects - share.effects.mean()), share.groups
        variance += float((losses**2).sum()) * groups / (groups + 1)
        third += 2 * float((losses**3).sum()) * (groups / (groups + 1)) ** 2
        room = max(share.width + sign * float(share.effects.sum()), 0)
        worst = max(worst, room / (groups + 1))
    return sign * difference.gap - float(rare_loss_reach(*map(np.array, (variance, third, worst))))
