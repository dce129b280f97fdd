"""Settings of each TTS engine, as a spec or a voice file gives them."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

from avdialog.base.writers import digest
from avdialog.models.prices import TokenSpeechPrices, VoicePrices
from avdialog.models.settings import AudioServerSettings, ModelSettings, PluginOptions

DEFAULT_VOICE, ESPEAK = "piper-en", "espeak-ng"
#: By spec, the name in signatures of each voice that needs no settings. A name is also a spec.
BUILT_IN_VOICES = {DEFAULT_VOICE: DEFAULT_VOICE, ESPEAK: ESPEAK, "espeak": ESPEAK}
#: The bundled voice file that adds Mandarin to the default voice.
CHINESE_VOICE = "piper-en-qwen-zh"
_LONGEST_NAME = 60

Languages = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[a-z]{2,3}([-_]\w+)?$")], ...], Field(min_length=1)
]


class VoiceSettings(ModelSettings):
    """Base class of the settings of a TTS voice."""

    #: Its name in cards and signatures. By default the spec, with a hash of what shapes its sound.
    name: str | None = Field(None, pattern=r"^[\w .:@+-]+$", max_length=_LONGEST_NAME)

    def voice_name(self, model: str, version: str | None = None) -> str:
        """Return the voice's name in signatures: `model`, and a hash of what affects its audio."""
        if self.name:
            return self.name
        name = re.sub(r"[^\w./:@+-]", "_", model)[:_LONGEST_NAME]
        chosen = self.model_dump(mode="json", exclude={"model", *self.FREE}, exclude_defaults=True)
        return f"{name}@{digest([version, chosen])[:8]}" if version or chosen else name


class PiperSettings(VoiceSettings):
    """Settings of a `piper:` voice."""

    #: The speakers to use, by name or number, with men and women by turns. By default, all.
    voices: tuple[str | NonNegativeInt, ...] | None = Field(None, min_length=1)
    #: A branch, tag or commit of a Hub model. By default, `main`.
    revision: str | None = None


class HFVoiceSettings(VoiceSettings):
    """Settings of an `hf:` voice."""

    FREE = ModelSettings.FREE | {"device", "languages"}

    #: The codes of the languages that it speaks. By default the tokenizer's, or else `en`.
    languages: Languages | None = None
    #: The `speaker_id` numbers to use, men and women by turns. By default, all of a VITS model's.
    voices: tuple[NonNegativeInt, ...] | None = Field(None, min_length=1)
    #: A branch, tag or commit of a Hub model. By default, `main`.
    revision: str | None = None
    #: Such as `"cpu"` or `"cuda:1"`. By default, the best device present.
    device: str | None = None
    #: The seed that is set before each phrase.
    seed: int = Field(0, ge=0, lt=2**32)
    #: The pipeline's `forward_params`, such as `max_new_tokens`.
    extra: dict[str, Any] = Field(default_factory=dict)


class RemoteVoiceSettings(VoiceSettings, AudioServerSettings):
    """Settings that voices behind HTTP share."""

    FREE = AudioServerSettings.FREE | {"languages", "clones"}

    #: The codes of the languages that it speaks.
    languages: Languages = ("en", "zh")


class OpenAIVoiceSettings(RemoteVoiceSettings):
    """Settings of an `openai:` voice."""

    #: What it charges, for reports and `--max-cost`.
    prices: VoicePrices | None = None
    #: Whether the server can copy an example's voice, from `ref_audio` and `ref_text`.
    clones: bool = False
    #: The speakers to use, with men and women by turns.
    voices: tuple[str, ...] = Field(("onyx", "nova", "echo", "shimmer"), min_length=1)
    #: What to ask the server for. `pcm` is 16-bit mono at `sample_rate`.
    response_format: Literal["wav", "pcm"] = "wav"
    #: The sample rate of a `pcm` response, which does not state its own.
    sample_rate: int = Field(24_000, ge=4000, le=192_000)
    #: More request fields, such as `instructions`.
    extra: dict[str, Any] = Field(default_factory=dict)


class GeminiVoiceSettings(RemoteVoiceSettings):
    """Settings of a `gemini:` voice."""

    #: What it charges, for reports and `--max-cost`.
    prices: TokenSpeechPrices | None = None
    #: The speakers to use, with men and women by turns.
    voices: tuple[str, ...] = Field(("Charon", "Kore", "Puck", "Aoede"), min_length=1)
    #: More fields of `generationConfig`.
    extra: dict[str, Any] = Field(default_factory=dict)


class PythonVoiceSettings(VoiceSettings):
    """Settings of a `python:` voice."""

    FREE = ModelSettings.FREE | {"languages", "clones", "concurrency"}

    #: The codes of the languages that it speaks.
    languages: Languages = ("en", "zh")
    #: Whether it can copy the voice of an example, which it gets as `like`.
    clones: bool = False
    #: How many speakers it has.
    speakers: int = Field(1, ge=1)
    #: How many threads may call it at once.
    concurrency: int = Field(1, ge=1, le=1024)
    #: Keyword arguments for the factory.
    options: dict[str, Any] = Field(default_factory=dict)


class PluginVoiceSettings(PythonVoiceSettings):
    """Settings of a voice whose prefix another package registered."""

    FREE = PythonVoiceSettings.FREE | {"prices"}
    PLUGIN_GROUP = "avdialog.voices"

    #: What it charges, for reports and `--max-cost`.
    prices: VoicePrices | None = None
    #: Keyword arguments for the plug-in. They are recorded, so a key among them is refused.
    options: PluginOptions = Field(default_factory=dict)
