"""Model file settings for live models."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from avdialog.base.errors import InputError
from avdialog.models.base import Capabilities
from avdialog.models.settings import RemoteSettings, with_fps_after

# Keys that `[extra]` may not set. Timing depends on the audio formats, and the signature on what
# makes the model speak.
_RESERVED_KEYS = frozenset(
    {
        *("format", "inputaudioformat", "outputaudioformat", "samplerate"),
        *("modalities", "outputmodalities", "responsemodalities"),
        *("turndetection", "automaticactivitydetection", "activityhandling", "proactivity"),
        *("instructions", "systeminstruction", "historyconfig"),
    }
)
#: What each vendor's SDK states as the default threshold and silence.
_SERVER_VAD = {"openai": (0.5, 500), "dashscope": (0.2, 800), "vllm_omni": (0.5, 500)}
_RESERVED_BY_VLLM_OMNI = frozenset(
    {"model", "sampleratehz", "refaudio", "autoresponse", "overlappolicy", "playbackcommitpolicy"}
)


class Vad(BaseModel):
    """Settings of the server's voice activity detection (VAD) that all protocols share."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    #: Sound kept from before the speech. By default 300 for `server_vad`, or Gemini's own.
    prefix_padding_ms: int | None = Field(default=None, ge=0)
    #: The silence that ends a turn. By default 500, DashScope's 800, or Gemini's own.
    silence_duration_ms: int | None = Field(default=None, ge=0)
    #: Whether the user's speech stops the model's.
    interrupt_response: bool = True


class RealtimeVad(Vad):
    """The `[vad]` table of a `realtime:` model."""

    #: `server_vad` ends a turn after a silence, and `semantic_vad` when the words sound finished.
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    #: For `server_vad`: the level that counts as speech. By default 0.5, or DashScope's 0.2.
    threshold: float | None = Field(default=None, ge=-1, le=1)
    #: For `semantic_vad`: how soon the model takes its turn. By default, `auto`.
    eagerness: Literal["low", "medium", "high", "auto"] | None = None

    @model_validator(mode="after")
    def _check_fields_for_type(self) -> Self:
        numbers = ("threshold", "prefix_padding_ms", "silence_duration_ms")
        unsupported = numbers if self.type == "semantic_vad" else ("eagerness",)
        for name in unsupported:
            if getattr(self, name) is not None:
                raise ValueError(f'{self.type} has no "{name}"')
        return self


class GeminiVad(Vad):
    """The `[vad]` table of a `gemini-live:` model."""

    #: How readily the start of speech is detected. By default, Gemini's own.
    start_sensitivity: Literal["low", "high"] | None = None
    #: How readily the end of speech is detected. By default, Gemini's own.
    end_sensitivity: Literal["low", "high"] | None = None


class LiveSettings(RemoteSettings):
    """Settings that all live models share."""

    OPTIONAL = RemoteSettings.OPTIONAL - {"fps"}

    #: Text that goes before the instructions of each stream or request.
    instructions: str = ""
    #: The server's name for a voice. By default, the server chooses.
    voice: str | None = Field(default=None, min_length=1)
    #: Seconds between prompts for a response, in place of the server's VAD.
    tick: float | None = Field(default=None, ge=0.2, le=60)
    #: By default `speech`, or `text` with a `tick`. Gemini's native-audio models refuse `text`.
    output: Literal["speech", "text"] = Field(
        default_factory=lambda values: "text" if values.get("tick") else "speech"
    )
    #: Frames a second in a stream and, if `max_frames` is set, in a turn's video.
    fps: float = Field(default=1, gt=0, le=1)
    #: The server's voice activity detection, which decides when the model answers.
    vad: Vad = Vad()

    @field_validator("sample_rate", "mono")
    @classmethod
    def _reject_audio_format(cls, value: object) -> object:
        raise ValueError("the protocol fixes the form of the audio, so leave it out")

    @field_validator("extra")
    @classmethod
    def _reject_reserved_keys(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        _reject_keys(extra, _RESERVED_KEYS)
        return extra

    @model_validator(mode="after")
    def _check_tick(self) -> Self:
        if self.tick and self.output != "text":
            raise ValueError('with a tick, output must be "text"')
        if self.tick and "vad" in self.model_fields_set:
            raise ValueError("a tick turns the VAD off, so remove one of tick and [vad]")
        return self

    @classmethod
    def _fps_replaces_frames(cls, values: Mapping[str, Any]) -> bool:
        # By itself it is the stream's rate, in files whose stored runs must still resume.
        return False

    def check_video_input(self) -> None:
        super().check_video_input()
        if self.interleave:
            raise InputError(
                "a live protocol orders the frames and sound of a turn itself, so it takes no "
                '"interleave".',
                "remove it, or reach the model through openai: or gemini:.",
            )

    def identity(self) -> dict[str, Any]:
        return with_fps_after("output", super().identity())

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, speaks=self.output == "speech", streams=True)

    @property
    def trigger(self) -> str:
        """Return the label for what makes the model speak, such as "server_vad@500ms"."""
        if self.tick:
            return f"polled_live@{self.tick:g}s"
        return self._vad_label() + ("" if self.vad.interrupt_response else "+no_interrupt")

    def _vad_label(self) -> str:
        raise NotImplementedError


class RealtimeSettings(LiveSettings):
    """Settings of a `realtime:` model."""

    OPTIONAL = LiveSettings.OPTIONAL | {"turn_end", "input_rate", "ref_audio", "barge_in"}

    #: Whose variant of the Realtime protocol the server speaks.
    dialect: Literal["openai", "dashscope", "vllm_omni"] = "openai"
    vad: RealtimeVad = RealtimeVad()
    #: What ends the user's turn outside a stream. `vad` is for a server whose VAD stays on.
    turn_end: Literal["commit", "vad"] = "commit"
    #: For vllm-omni: the model's sample rate. PersonaPlex needs 24000.
    input_rate: Literal[16_000, 24_000] = 16_000
    #: For MiniCPM-o, which needs it: a voice to copy, up to 60 s. A path or `hf://OWNER/REPO/PATH`.
    ref_audio: str | None = Field(default=None, min_length=1)
    #: For vllm-omni: with `vad`, the server's VAD also stops MiniCPM-o when the user speaks.
    barge_in: Literal["model", "vad"] = "model"

    @field_validator("dialect", mode="before")
    @classmethod
    def _normalise_dialect(cls, value: object) -> object:
        return "vllm_omni" if value == "vllm-omni" else value

    @model_validator(mode="after")
    def _check_vllm_omni(self) -> Self:
        if self.dialect != "vllm_omni":
            if given := sorted({"input_rate", "ref_audio", "barge_in"} & self.model_fields_set):
                raise ValueError(f'{given[0]} is only for the dialect "vllm_omni"')
            return self
        _reject_keys(self.extra, _RESERVED_BY_VLLM_OMNI)
        if self.tick:
            raise ValueError("a native duplex model decides when it speaks, so remove tick")
        if self.output == "text":
            raise ValueError("vllm-omni sends a model's words only with speech, so remove output")
        if self.takes is not None and "audio" not in self.takes:
            raise ValueError('a native duplex model steps on sound, so add "audio" to takes')
        if self.ref_audio and self.input_rate != 16_000:
            raise ValueError("MiniCPM-o, which takes ref_audio, hears 16 kHz, so remove input_rate")
        if self.barge_in == "model" and "vad" in self.model_fields_set:
            raise ValueError('the VAD is off, so remove [vad] or set barge_in = "vad"')
        if self.vad.type != "server_vad" or not self.vad.interrupt_response:
            raise ValueError(
                "vllm-omni has only a server_vad that interrupts, so remove type and "
                "interrupt_response from [vad]"
            )
        if not self.base_url:
            raise ValueError('add your server\'s base_url, such as "ws://localhost:8000/v1"')
        return self

    @model_validator(mode="after")
    def _check_dialect(self) -> Self:
        if self.dialect == "openai" and self.temperature is not None:
            raise ValueError("OpenAI Realtime has no temperature, so leave it out")
        if self.turn_end == "vad" and self.dialect != "openai":
            raise ValueError('turn_end = "vad" is only for the dialect "openai"')
        if self.turn_end == "vad" and self.tick:
            raise ValueError('a tick needs the VAD off, so remove one of tick and turn_end = "vad"')
        return self

    def turn_detection(self) -> dict[str, Any]:
        """Return the VAD's fields with every default stated, so `trigger` holds on any server."""
        threshold, silence = _SERVER_VAD[self.dialect]
        defaults: dict[str, Any] = {"eagerness": "auto"} if self.dialect == "openai" else {}
        if self.vad.type == "server_vad":
            defaults = {"threshold": threshold, "prefix_padding_ms": 300}
            defaults["silence_duration_ms"] = silence
        chosen = defaults | self.vad.model_dump(exclude_none=True)
        if self.dialect == "dashscope" and self.vad.interrupt_response:
            del chosen["interrupt_response"]  # its SDK sends that only when told to
        return chosen

    @property
    def trigger(self) -> str:
        if self.dialect != "vllm_omni":
            return super().trigger
        return "native" if self.barge_in == "model" else f"native+{self._vad_label()}"

    def _vad_label(self) -> str:
        if self.vad.type == "semantic_vad":
            return f"semantic_vad@{self.vad.eagerness or 'auto'}"
        return f"server_vad@{self.turn_detection()['silence_duration_ms']}ms"


class GeminiLiveSettings(LiveSettings):
    """Settings of a `gemini-live:` model."""

    vad: GeminiVad = GeminiVad()
    #: Whether the model may decline to answer speech. It moves the base URL to `/v1alpha`.
    proactive_audio: bool = False
    #: Whether a frame may make the model speak. It needs `proactive_audio`.
    proactive_video: bool = False

    @model_validator(mode="after")
    def _check_proactive(self) -> Self:
        if self.proactive_video and not self.proactive_audio:
            raise ValueError("proactive_video needs proactive_audio = true")
        if self.proactive_audio and self.tick:
            raise ValueError("a tick decides when the model answers, so remove proactive_audio")
        return self

    def _vad_label(self) -> str:
        silence = self.vad.silence_duration_ms
        word = "activity@default" if silence is None else f"activity@{silence}ms"
        if self.proactive_audio:
            word += "+proactive_video" if self.proactive_video else "+proactive_audio"
        return word


def _reject_keys(extra: Mapping[str, Any], reserved: frozenset[str]) -> None:
    for name in _nested_keys(extra):
        if name.replace("_", "").lower() in reserved:
            raise ValueError(f'remove "{name}", which the adapter sets from other settings')


def _nested_keys(table: Mapping[str, Any]) -> Iterator[str]:
    for name, value in table.items():
        yield name
        if isinstance(value, dict):
            yield from _nested_keys(value)
