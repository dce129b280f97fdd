"""Speech recognition (ASR): the `Recogniser` interface, for local Whisper or a server."""

from typing import Any, Protocol

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.validation import validate
from avdialog.media.sound import Sound
from avdialog.models.asr.settings import OpenAIRecogniserSettings
from avdialog.models.registry import read_spec_table
from avdialog.models.settings import ModelSettings, RecogniserSettings

__all__ = ["Recogniser", "open_recogniser", "read_recogniser", "recogniser_settings"]

FORMS = ("hf:ID_OR_PATH", "openai:NAME", "FILE.toml")
_SCHEMES: dict[str, type[ModelSettings]] = {
    "hf": RecogniserSettings,
    "openai": OpenAIRecogniserSettings,
}


class Recogniser(Protocol):
    """The interface of an ASR model."""

    #: How many clips it works on at once, to be set before the first.
    concurrency: int

    async def check(self) -> None:
        """Raise `InputError` if it cannot be reached."""

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        """Transcribe `sound` in the settings' `language`, else `lang`, else the detected one."""

    def facts(self) -> dict[str, Any]:
        """Return what affects transcripts and is known only once the model is loaded."""

    async def close(self) -> None: ...


def read_recogniser(spec: str) -> ModelSettings:
    """Read the settings of an ASR spec or TOML file, without loading the model."""
    return recogniser_settings(*read_spec_table(spec, _SCHEMES, "recogniser"))


def recogniser_settings(values: dict[str, Any], where: str) -> ModelSettings:
    """Validate a table of ASR settings. `where` names the table in errors."""
    from avdialog.models.registry import refuse_secrets  # which imports this module, for cascades

    refuse_secrets(values, where)
    spec = values.get("model")
    if not isinstance(spec, str):
        raise InputError(
            f'{where}: "model" is missing.', 'add a line such as model = "hf:openai/whisper-base".'
        )
    scheme, _, target = spec.partition(":")
    if scheme not in _SCHEMES or not target.strip():
        raise unknown_name_error("recogniser", spec, FORMS).at(where)
    return validate(_SCHEMES[scheme], values, where)


def open_recogniser(settings: ModelSettings) -> Recogniser:
    """Create the ASR model. For a local one this loads the weights."""
    if isinstance(settings, OpenAIRecogniserSettings):
        from avdialog.models.asr.openai import OpenAIRecogniser

        return OpenAIRecogniser(settings)
    if isinstance(settings, RecogniserSettings):
        from avdialog.models.asr import whisper

        return whisper.WhisperRecogniser(settings)
    raise unknown_name_error("recogniser", settings.model, FORMS)
