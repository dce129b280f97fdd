"""Limits on paid models: the cost limit of a command, and each process's share of a rate limit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from avdialog.base.errors import InputError
from avdialog.models.settings import CascadeSettings, ModelSettings, PaidSettings
from avdialog.runs.folder import Run
from avdialog.runs.scheduler import Budget


@dataclass(frozen=True)
class CostLimit:
    """`--max-cost`, over all the API and plug-in models that take part in a command."""

    max_cost: float | None
    #: By party: `model`, a part of the simulated user, or a judge's role.
    parties: Mapping[str, ModelSettings]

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
        """Return the budget for work by `parties`, or None if it is unlimited or free."""
        if self.max_cost is None or self._paid.keys().isdisjoint(parties):
            return None
        return Budget((self.max_cost - self._spent(run)) / sharers)

    def after(self, run: Run) -> "CostLimit":
        """Return the limit that remains once `run` is paid for."""
        if self.max_cost is None:
            return self
        return replace(self, max_cost=max(0, self.max_cost - self._spent(run)))

    def _spent(self, run: Run) -> float:
        # A run's total does not say which stage used its unpriced tokens, so the dearest did.
        prices = {
            party: max((s.prices for s in stages if s.prices), key=lambda each: each.input)
            for party, stages in self._paid.items()
        }
        # Tokens that were used before the run had prices count at the present ones.
        return sum(
            used.usage["cost"] + (prices[party].cost(used.unpriced) if party in prices else 0)
            for party, used in run.usage_totals()
        )

    @property
    def _paid(self) -> dict[str, list[PaidSettings]]:
        return {
            party: stages
            for party, settings in self.parties.items()
            if (stages := [s for s in settings.turn_models if isinstance(s, PaidSettings)])
        }


def divide_rate_limits(settings: ModelSettings, processes: int) -> ModelSettings:
    """Return `settings` with each stated rate limit divided among the processes."""
    if isinstance(settings, CascadeSettings) and settings.see:
        captioner = divide_rate_limits(settings.see.captioner, processes)
        see = settings.see.model_copy(update={"captioner": captioner})
        settings = settings.model_copy(update={"see": see})
    names = ("requests_per_minute", "tokens_per_minute")
    rates = {name: getattr(settings.answering, name, None) for name in names}
    return settings.overridden({name: rate / processes for name, rate in rates.items() if rate})
