"""`--max-cost`: who is paid in a run, and how much is left for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from avdialog.base.errors import InputError
from avdialog.judging.assessor import Assessor, JudgeAssessor
from avdialog.models.settings import RemoteSettings, Settings
from avdialog.results.usage import spent
from avdialog.runs.budget import Budget
from avdialog.runs.folder import Run


def judges_of(assessors: Sequence[Assessor]) -> dict[str, Settings]:
    return {a.role: a.judge.settings for a in assessors if isinstance(a, JudgeAssessor)}


@dataclass(frozen=True)
class Purse:
    max_cost: float | None
    #: By party: `model`, a part of the simulated user, or a judge's role.
    parties: Mapping[str, Settings]

    def __post_init__(self) -> None:
        if self.max_cost is None:
            return
        if not 0 <= self.max_cost < math.inf:
            raise InputError(f"--max-cost is {self.max_cost}.", "make it 0 or more.")
        if not self._paid:
            raise InputError("--max-cost has no API model to count.", "leave it out.")
        for settings in (stage for stages in self._paid.values() for stage in stages):
            if settings.prices is None:
                raise InputError(
                    f"--max-cost needs the prices of {settings.label}.",
                    "give a model file with [prices] input and output, for a million tokens.",
                )

    def budget(self, run: Run, parties: Sequence[str], sharers: int = 1) -> Budget | None:
        """For work that these parties do. None if there is no limit, or it is free."""
        if self.max_cost is None or self._paid.keys().isdisjoint(parties):
            return None
        return Budget((self.max_cost - self._spent(run)) / sharers)

    def after(self, run: Run) -> "Purse":
        """What is left for other runs."""
        if self.max_cost is None:
            return self
        return replace(self, max_cost=max(0, self.max_cost - self._spent(run)))

    def _spent(self, run: Run) -> float:
        # A run's total does not say which stage used its unpriced tokens, so the dearest did.
        prices = {
            party: max((s.prices for s in stages if s.prices), key=lambda each: each.input)
            for party, stages in self._paid.items()
        }
        return spent(run, prices)

    @property
    def _paid(self) -> dict[str, list[RemoteSettings]]:
        return {
            party: stages
            for party, settings in self.parties.items()
            if (stages := [s for s in settings.turn_models if isinstance(s, RemoteSettings)])
        }
