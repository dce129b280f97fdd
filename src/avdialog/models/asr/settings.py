"""Settings of remote ASR models."""

from typing import Annotated

from pydantic import Field, field_validator

from avdialog.models.settings import ModelSettings


class OpenAIRecogniserSettings(ModelSettings):
    """Settings of an `openai:` ASR model."""

    FREE = ModelSettings.FREE | {"base_url", "key_env", "timeout", "retries", "requests_per_minute"}

    #: A code such as "en", for every clip.
    language: str | None = None
    base_url: str | None = None
    key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    timeout: float = Field(default=120, gt=0)
    retries: int = Field(default=5, ge=0, le=100)
    requests_per_minute: float | None = Field(default=None, gt=0)
    #: Further form fields, such as `prompt`.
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
