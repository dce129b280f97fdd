"""The `[prices]` of a model, voice or recogniser, in any one currency."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Prices(BaseModel):
    """Prices per million tokens, in any one currency. Audio and cached default to text's."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    #: The price of a million input tokens, in any one currency.
    input: float = Field(ge=0)
    #: The price of a million output tokens, thinking included.
    output: float = Field(ge=0)
    #: The price of a million input tokens of sound. By default, `input`.
    audio_input: float | None = Field(default=None, ge=0)
    #: The price of a million cached input tokens. By default, `input`.
    cached_input: float | None = Field(default=None, ge=0)
    #: The price of a million output tokens of speech. By default, `output`.
    audio_output: float | None = Field(default=None, ge=0)

    def cost(self, usage: Mapping[str, float]) -> float:
        """Return the cost of `usage`.

        `input_tokens` includes audio and cached tokens, and `output_tokens` audio and thinking.
        """
        total = usage.get("input_tokens", 0) * self.input
        total += usage.get("output_tokens", 0) * self.output
        for kind, price in (("audio", self.audio_input), ("cached", self.cached_input)):
            if price is not None:
                total += usage.get(f"{kind}_input_tokens", 0) * (price - self.input)
        if self.audio_output is not None:
            total += usage.get("audio_output_tokens", 0) * (self.audio_output - self.output)
        return max(total, 0) / 1e6


class SpeechPrices(BaseModel):
    """Prices of a voice or recogniser. Those that are given add up."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    #: The price of a minute of sound, added to any other. Give 0 for a server of your own.
    minute: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _check_any(self) -> Self:
        if all(price is None for price in vars(self).values()):
            raise ValueError(f"it needs a price: {', '.join(type(self).model_fields)}")
        return self

    @property
    def needs_tokens(self) -> bool:
        """Whether the cost depends on the server's own counts."""
        return any(getattr(self, name, None) for name in ("input", "output", "audio_input"))

    def cost(self, usage: Mapping[str, float]) -> float:
        """Return the cost of `usage`, which has `seconds`, and perhaps `characters` and tokens."""
        price: dict[str, float] = {name: value for name, value in self if value is not None}
        tokens = Prices(
            input=price.get("input", 0),
            output=price.get("output", 0),
            audio_input=price.get("audio_input"),
        )
        by_characters = usage.get("characters", 0) * price.get("characters", 0) / 1e6
        return (
            tokens.cost(usage) + by_characters + usage.get("seconds", 0) * (self.minute or 0) / 60
        )


class VoicePrices(SpeechPrices):
    """Prices of a voice whose server counts no tokens."""

    #: The price of a million characters.
    characters: float | None = Field(default=None, ge=0)


class TokenSpeechPrices(SpeechPrices):
    """Prices of a voice or recogniser whose server may count tokens, for a million of them."""

    #: The price of a million input tokens, which the server must report.
    input: float | None = Field(default=None, ge=0)
    #: The price of a million output tokens.
    output: float | None = Field(default=None, ge=0)
    #: The price of a million input tokens of sound. By default, `input`.
    audio_input: float | None = Field(default=None, ge=0)
