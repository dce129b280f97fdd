"""Settings of remote ASR models."""

from typing import Annotated

from pydantic import Field, field_validator

from avdialog.models.prices import TokenSpeechPrices
from avdialog.models.settings import AudioServerSettings


class OpenAIRecogniserSettings(AudioServerSettings):
    """Settings of an `openai:` ASR model."""

    #: What it charges, for reports and `--max-cost`.
    prices: TokenSpeechPrices | None = None
    #: A language code for every clip, such as `en`. By default the item's, or else it is detected.
    language: str | None = None
    #: More form fields, such as `prompt`.
    extra: dict[Annotated[str, Field(pattern=r"^[\w\[\]]+$")], str | bool | int | float] = Field(
        default_factory=dict
    )

    @field_validator("extra")
    @classmethod
    def _check_extra(cls, extra: dict[str, object]) -> dict[str, object]:
        for name in ("file", "model", "language", "response_format", "stream"):
            if name in extra:
                raise ValueError(f'remove "{name}", which avdialog decides')
        return extra
