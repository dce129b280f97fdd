"""The cost limit of a command, over the models, voices and recognisers that charge."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from avdialog.base.errors import InputError
from avdialog.models.prices import Prices, SpeechPrices
from avdialog.models.registry import voice_settings
from avdialog.models.settings import CascadeSettings, ModelSettings, PaidSettings
from avdialog.models.tts.settings import VoiceSettings
from avdialog.runs.budget import Budget
from avdialog.runs.journal import RECOGNISER, VOICE, UsageTotals

#: What each party has used. A party may come several times.
Totals = Iterable[tuple[str, UsageTotals]]


@dataclass(frozen=True)
class CostLimit:
    """`--max-cost`, over all the API and plug-in models that take part in a command."""

    max_cost: float | None
    #: By party: `model`, a part of the simulated user, or a judge's role.
    parties: Mapping[str, ModelSettings]
    #: The voices and recognisers that take part, beside those of cascades.
    speech: Sequence[ModelSettings] = ()

    def __post_init__(self) -> None:
        if self.max_cost is None:
            return
        check_max_cost(self.max_cost)
        if not self.has_paid:
            raise InputError("--max-cost has no API model to count.", "leave it out.")
        for party, settings in self._paid:
            if _prices_of(settings) is None:
                raise _no_prices_error(party, settings)

    def budget(self, used: Totals, parties: Collection[str], sharers: int = 1) -> Budget | None:
        """Return one of `sharers` budgets for work by `parties`, or None if it needs none."""
        paying = {VOICE, RECOGNISER, *parties}
        if self.max_cost is None or not any(party in paying for party, _ in self._paid):
            return None
        totals = list(used)
        earlier = dict(totals)
        earlier |= {each.label: earlier[party] for party, each in self._paid if party in earlier}
        return Budget((self.max_cost - self.spent(totals)) / sharers, earlier, share=sharers > 1)

    def after(self, used: Totals) -> "CostLimit":
        """Return the limit that remains once `used` is paid for."""
        if self.max_cost is None:
            return self
        return replace(self, max_cost=max(0, self.max_cost - self.spent(used)))

    @property
    def has_paid(self) -> bool:
        """Whether any model, voice or recogniser that takes part may charge."""
        return bool(self._paid)

    @property
    def specs(self) -> list[str]:
        """The spec of each model, voice and recogniser that takes part."""
        stages = (s for m in self.parties.values() for s in (*m.turn_models, *_speech_in(m)))
        return [each.model for each in (*stages, *self.speech)]

    def spent(self, used: Totals) -> float:
        """Return the money that counts against the limit for what was `used`."""
        spent = 0.0
        for party, totals in used:
            # What was used before the run had prices counts at the present ones. A total does
            # not say which of a cascade's stages used it, so the dearest did.
            prices = (_prices_of(settings) for name, settings in self._paid if name == party)
            unpriced = max((each.cost(totals.unpriced) for each in prices if each), default=0)
            spent += totals.usage["cost"] + unpriced
        return spent

    @cached_property
    def _paid(self) -> list[tuple[str, ModelSettings]]:
        """Each model, voice and recogniser that may charge, with its party."""
        stages = ((party, s) for party, model in self.parties.items() for s in model.turn_models)
        speech = (*self.speech, *(s for model in self.parties.values() for s in _speech_in(model)))
        return [
            *((party, stage) for party, stage in stages if isinstance(stage, PaidSettings)),
            *(
                (VOICE if isinstance(each, VoiceSettings) else RECOGNISER, each)
                for each in speech
                if "prices" in type(each).model_fields
            ),
        ]


def check_max_cost(max_cost: float | None) -> None:
    """Raise unless a cost limit is absent, or an amount of money."""
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise InputError(f"--max-cost is {max_cost}.", "make it 0 or more.")


def _speech_in(model: ModelSettings) -> Iterator[ModelSettings]:
    if isinstance(model, CascadeSettings):
        yield from filter(None, [model.hear])
        yield from voice_settings(model.speak, "[speak]") if model.speak else ()


def _prices_of(settings: ModelSettings) -> Prices | SpeechPrices | None:
    return getattr(settings, "prices", None)


def _no_prices_error(party: str, settings: ModelSettings) -> InputError:
    if party not in (VOICE, RECOGNISER):
        return InputError(
            f"--max-cost needs the prices of {settings.label}.",
            "give a model file with [prices] input and output, for a million tokens.",
        )
    return InputError(
        f"--max-cost needs the prices of the {party} {settings.label}.",
        "give it a file or table with prices = { minute = ... }, which may be 0. "
        "docs/reference/settings.md has the other units.",
    )
