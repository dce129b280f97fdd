"""Settings of each kind of model, as a spec or a model file gives them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from secrets import token_hex
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    InstanceOf,
    JsonValue,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from avdialog.base.errors import InputError
from avdialog.models.base import ALL_KINDS, Capabilities, MediaKind
from avdialog.models.prices import Prices, SpeechPrices

#: The tables of a cascade, in the order in which they work.
STAGES = ("see", "hear", "answer", "speak")
CAPTION_PROMPT = (
    "Describe what this shows, for someone who cannot see it: the place, the people with their "
    "expressions and gestures, the objects with their colours, numbers and positions, any text, "
    "and what moves or changes, in order. Give only what is visible."
)
#: The cap on frames sampled by rate, unless `max_frames` is set. It is a minute at 2 a second.
DEFAULT_MAX_FRAMES = 128
#: The default of `outage_wait`, in seconds. It is enough for a large model's server to restart.
OUTAGE_WAIT = 600.0
#: Above this rate, the sound between two frames is too short for an audio encoder.
MAX_INTERLEAVED_FPS = 10
#: The `video` conventions in which the server gets a file, and is told nothing of its frames.
SERVER_SAMPLED = ("video_url", "dashscope", "input_video")
#: Starts the spec that a run records for a model in memory.
IN_MEMORY = "memory:"
#: Starts the revision that is made up for an object in memory that states none.
UNSTATED = "unstated-"
_VLLM_RATE_FIELDS = (
    "media_io_kwargs.video.fps",
    "media_io_kwargs.video.num_frames",
    "mm_processor_kwargs.fps",
)
_URL_WITH_KEY = re.compile(r"(?i)://[^/\s]*:[^/\s]*@|://\S*[?&][\w-]*(key|token)=")


def _refuse_url_with_key(options: dict[str, Any]) -> dict[str, Any]:
    if _URL_WITH_KEY.search(repr(options)):
        raise ValueError("a URL holds a key, which would be saved in the run's manifest")
    return options


#: Keyword arguments for a plug-in's class or factory.
PluginOptions = Annotated[dict[str, Any], AfterValidator(_refuse_url_with_key)]


class ModelSettings(BaseModel):
    """Base class of the settings of models, voices and recognisers."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    #: Fields that cannot change a reply, and so may change when a run resumes.
    FREE: ClassVar[frozenset[str]] = frozenset({"name"})
    #: Fields that count only when set, so that runs and verdicts from before them still match.
    OPTIONAL: ClassVar[frozenset[str]] = frozenset({"voice", "structured"})
    #: For a plug-in: the group of the entry point that its prefix names.
    PLUGIN_GROUP: ClassVar[str] = ""

    #: The spec, such as `openai:NAME`. A relative path starts at the current folder.
    model: str
    #: What reports call it. By default, the spec.
    name: str | None = None

    @property
    def prefix(self) -> str:
        """The spec's start: `openai` in `openai:my-model`."""
        return self.model.partition(":")[0]

    @property
    def target(self) -> str:
        """The spec after its prefix: `my-model` in `openai:my-model`."""
        return self.model.partition(":")[2]

    @property
    def model_name(self) -> str:
        return self.model

    @property
    def label(self) -> str:
        return self.name or self.model_name

    @property
    def capabilities(self) -> Capabilities:
        """The most that the model can do, as far as is known without loading it."""
        return Capabilities()

    @property
    def answering(self) -> "ModelSettings":
        """The settings of the model that writes the reply: in a cascade, its `[answer]`."""
        return self

    @property
    def turn_models(self) -> tuple["ModelSettings", ...]:
        """The models whose tokens are counted: this one, or a cascade's `[see]` and `[answer]`."""
        return (self,)

    @property
    def system(self) -> str:
        """The kind of system: "end_to_end", "cap2dial", "avqa2tts" or, for any other, "cascade"."""
        return system_of(self.identity())

    def overridden(self, values: Mapping[str, Any]) -> "ModelSettings":
        """Return a copy updated from `values`, ignoring names that are not its fields."""
        return self.model_copy(
            update={
                name: value for name, value in values.items() if name in type(self).model_fields
            }
        )

    def identity(self) -> dict[str, Any]:
        """Return the settings that decide replies."""
        fields = type(self).model_fields
        unset = {n for n in self.OPTIONAL & set(fields) if getattr(self, n) == fields[n].default}
        return self.model_dump(mode="json", exclude={*self.FREE, *unset})


class MediaSettings(ModelSettings):
    """Settings of a model that takes media: which kinds, and how they are decoded."""

    OPTIONAL = ModelSettings.OPTIONAL | {"fps", "max_frames", "interleave"}

    #: The media that it is given, where `video` is the picture. By default, all that it can take.
    takes: tuple[MediaKind, ...] | None = None
    #: How many frames are taken from each video, whatever its length.
    frames: int = Field(default=16, ge=1, le=1024)
    #: Frames a second, in place of `frames`.
    fps: float | None = Field(default=None, ge=0.01, le=60)
    #: The cap on one video's frames under `fps`, by default 128. They then span the whole video.
    max_frames: int | None = Field(default=None, ge=1, le=1024)
    #: Follow each frame with the sound up to the next, at up to 10 `fps`. Not for live models.
    interleave: bool = False
    #: Larger images and frames are scaled down to this many pixels on their longest side.
    max_side: int | None = Field(default=None, ge=16)
    #: The rate in Hz that sound is resampled to. By default, the file's own.
    sample_rate: int | None = Field(default=None, ge=4000, le=192_000)
    #: Whether sound is mixed down to one channel.
    mono: bool = False

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(ALL_KINDS if self.takes is None else frozenset(self.takes))

    @property
    def sampling_fps(self) -> float | None:
        """The rate at which a turn's video is sampled, or None for a fixed number of frames."""
        return self.fps if self.max_frames else None

    @property
    def frame_limit(self) -> int:
        """The most frames that are sampled from one video."""
        return self.max_frames or self.frames

    @model_validator(mode="before")
    @classmethod
    def _cap_frames(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("fps") and cls._fps_replaces_frames(values):
            return {"max_frames": DEFAULT_MAX_FRAMES, **values}
        return values

    @classmethod
    def _fps_replaces_frames(cls, values: Mapping[str, Any]) -> bool:
        """Return whether the `fps` among these values is enough to have turns sampled by rate."""
        return True

    def check_video_input(self) -> None:
        """Raise `InputError` if the settings for video contradict one another."""
        if self.max_frames and self.fps is None:
            raise InputError(
                '"max_frames" caps the frames that "fps" samples, and "fps" is not set.',
                'add "fps", or write "frames" for a fixed number.',
            )
        if self.max_frames and "frames" in self.model_fields_set:
            raise InputError(
                '"frames" is a fixed number of frames, and "fps" with "max_frames" is a rate.',
                'keep one. To cap the rate, write "max_frames" in place of "frames".',
            )
        if self.interleave and (self.sampling_fps or 0) > MAX_INTERLEAVED_FPS:
            raise InputError(
                f'at fps = {self.fps:g}, "interleave" would cut the sound too short to be heard.',
                f'set "fps" to {MAX_INTERLEAVED_FPS} or less.',
            )

    def overridden(self, values: Mapping[str, Any]) -> ModelSettings:
        if "frames" in values:
            values = {"max_frames": None, **values}
            if "fps" in self.OPTIONAL and self.fps:
                values = {"fps": None, **values}
        return super().overridden(values)

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self.max_frames:
            del identity["frames"]
        return identity


class GenerationSettings(MediaSettings):
    """Settings of a model that generates tokens."""

    #: The most tokens in a reply. By default a server is sent no limit, and `hf:` uses 1024.
    max_tokens: int | None = Field(default=None, ge=1)
    #: The sampling temperature. By default a server is sent none, and `hf:` decodes greedily.
    temperature: float | None = Field(default=None, ge=0)
    #: Whether a request's JSON Schema, such as a judge's, is enforced. A live model's never is.
    structured: bool = True
    #: Fields merged into the request (`gemini:`: `generationConfig`), or `generate`'s arguments.
    extra: dict[str, JsonValue] = Field(default_factory=dict)


class RemoteSettings(GenerationSettings):
    """Settings of a model behind an API: connection, retries, rate limits and prices."""

    FREE = ModelSettings.FREE | {
        *("base_url", "key_env", "timeout", "retries", "outage_wait"),
        *("prices", "requests_per_minute", "tokens_per_minute"),
    }

    #: The API's address with its version, such as `/v1`, or a list of replicas.
    base_url: str | tuple[str, ...] | None = None
    #: The environment variable that holds the key. By default, the vendor's usual one.
    key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    #: Seconds allowed for each try, to the end of its response.
    timeout: float = Field(default=300, gt=0)
    #: How many times a failed request is tried again.
    retries: int = Field(default=8, ge=0, le=100)
    #: Seconds to wait for a server that has answered and then goes away. 0 does not wait.
    outage_wait: float = Field(default_factory=lambda: OUTAGE_WAIT, ge=0)
    #: A rate limit to keep to. It is paced evenly, and shared by a launch's processes.
    requests_per_minute: float | None = Field(default=None, gt=0)
    #: A limit on tokens, kept in the same way. It does not pace a live stream.
    tokens_per_minute: float | None = Field(default=None, gt=0)
    #: What it charges, for reports and `--max-cost`.
    prices: Prices | None = None

    @property
    def capabilities(self) -> Capabilities:
        limited = bool(self.requests_per_minute or self.tokens_per_minute)
        return replace(super().capabilities, rate_limited=limited)


class OpenAISettings(RemoteSettings):
    """Settings of an `openai:` model."""

    FREE = RemoteSettings.FREE | {"stream"}

    #: The server's name for a voice, which lets the model speak. `"default"` names none.
    voice: str | None = Field(default=None, min_length=1)
    #: How a video is sent: as stills if the value ends in `frames`, and otherwise as a file.
    video: Literal[
        "frames", "video_url", "vllm", "vllm_frames", "dashscope", "dashscope_frames", "input_video"
    ] = "frames"
    #: Where a video's sound goes. The default is `in_video` only for `vllm` and `dashscope`.
    soundtrack: Literal["in_video", "separate"] = Field(
        default_factory=lambda values: (
            "in_video" if values.get("video") in ("vllm", "dashscope") else "separate"
        )
    )
    #: Whether to ask for server-sent events. By default, only for DashScope.
    stream: bool = Field(
        default_factory=lambda values: values.get("video", "").startswith("dashscope")
    )

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, speaks=self.voice is not None)

    def check_video_input(self) -> None:
        super().check_video_input()
        if self.interleave and self.video != "frames":
            raise _interleave_error(self.video)
        if self.fps and self.video in SERVER_SAMPLED:
            instead = '"dashscope_frames"' if self.video == "dashscope" else '"frames" or "vllm"'
            raise InputError(
                f'with video = "{self.video}" the server chooses the frames, and is told no "fps".',
                f'set "video" to {instead}, or remove "fps".',
            )
        if self.fps and self.video.startswith("vllm"):
            for path in _VLLM_RATE_FIELDS:
                if _has_field(self.extra, path):
                    raise InputError(
                        f'[extra] sets {path}, which "fps" sets for each request.', "remove it."
                    )

    @field_validator("soundtrack")
    @classmethod
    def _check_soundtrack(cls, value: str, info: ValidationInfo) -> str:
        if value == "in_video" and info.data.get("video", "").endswith("frames"):
            raise ValueError('frames hold no sound, so it must be "separate"')
        return value

    @field_validator("extra")
    @classmethod
    def _check_extra(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if "stream" in extra:
            raise ValueError('"stream" is a setting of its own, so move it out of [extra]')
        processor = extra.get("mm_processor_kwargs")
        for flag in ("use_audio_in_video", "load_audio_from_video"):
            if isinstance(processor, dict) and flag in processor:
                raise ValueError(f'remove "{flag}", which video = "vllm" sets for each request')
        return extra


class GeminiSettings(RemoteSettings):
    """Settings of a `gemini:` model."""

    OPTIONAL = RemoteSettings.OPTIONAL - {"fps"}

    #: `native` sends the file with its sound; `frames` sends timestamped images, then the sound.
    video: Literal["native", "frames"] = "native"
    #: Frames a second. For a file there is no cap, unless `max_frames` lowers the rate.
    fps: float = Field(default=1, gt=0, le=24)

    @classmethod
    def _fps_replaces_frames(cls, values: Mapping[str, Any]) -> bool:
        # Files that state both were valid before frames had a rate, and keep their meaning.
        return values.get("video") == "frames" and "frames" not in values

    def check_video_input(self) -> None:
        super().check_video_input()
        if self.interleave and self.video != "frames":
            raise _interleave_error(self.video)

    def overridden(self, values: Mapping[str, Any]) -> ModelSettings:
        # A number of frames does not apply to a file, and so leaves its cap alone.
        cap = {"max_frames": self.max_frames} if self.video == "native" else {}
        return super().overridden({**cap, **values})

    def identity(self) -> dict[str, Any]:
        return with_fps_after("video", super().identity())


class HFSettings(GenerationSettings):
    """Settings of an `hf:` model, which runs locally through transformers."""

    FREE = ModelSettings.FREE | {"device", "batch_size"}

    #: A branch, tag or commit of a Hub model. By default, `main`.
    revision: str | None = None
    #: Such as `"cpu"` or `"cuda:1"`; `"auto"` spans GPUs. By default a GPU, MPS, or else the CPU.
    device: str | None = None
    #: The type of the weights. `auto` is the checkpoint's, but float32 on a CPU.
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    #: An `attn_implementation`, such as `"eager"`, `"sdpa"` or `"flash_attention_2"`.
    attention: str | None = None
    #: An adapter's base model, if not the one it names, or the source of a missing processor.
    base: str | None = None
    #: The largest batch: 16 on CUDA, 8 on MPS and 64 on a CPU. `--concurrency` overrides it.
    batch_size: int | None = Field(default=None, ge=1)
    #: One of a Qwen omni model's speakers, which lets it speak.
    voice: str | None = Field(default=None, min_length=1)
    #: Arguments for the processor and the chat template, such as `do_image_splitting`.
    processor: dict[str, Any] = Field(default_factory=dict)

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, speaks=self.voice is not None)


class PythonSettings(MediaSettings):
    """Settings of a `python:` model."""

    #: Keyword arguments for the factory. They are recorded, so read keys from the environment.
    options: dict[str, Any] = Field(default_factory=dict)

    @property
    def capabilities(self) -> Capabilities:
        # Only the object can say that it does not.
        return replace(super().capabilities, speaks=True, streams=True)


class PluginSettings(PythonSettings):
    """Settings of a model whose prefix another package registered."""

    FREE = PythonSettings.FREE | {"prices"}
    PLUGIN_GROUP = "avdialog.models"

    #: Keyword arguments for the plug-in. They are recorded, so a key among them is refused.
    options: PluginOptions = Field(default_factory=dict)
    #: What it charges, for reports and `--max-cost`.
    prices: Prices | None = None


class InMemorySettings(ModelSettings):
    """Base class of the settings of a model that the caller holds. No spec or file names one.

    Its `revision` is a part of its identity, since nothing can load it again to look.
    """

    #: Any text that changes with the model's weights.
    revision: str | None = None
    _instance: Any = PrivateAttr(None)

    @property
    def instance(self) -> Any:
        """The caller's object or, for transformers, the `ModelParts`."""
        return self._instance

    def holding(self, instance: Any) -> Self:
        settings = self.model_copy()
        settings._instance = instance
        return settings


class HFInMemorySettings(InMemorySettings, HFSettings):
    """Settings of a transformers model in memory. Its `revision` is a digest of its weights."""

    FREE = HFSettings.FREE | {"dtype", "base"}


class PythonInMemorySettings(InMemorySettings, PythonSettings):
    """Settings of a function, a `TurnModel` or a `DuplexModel` in memory."""

    FREE = PythonSettings.FREE | {"options"}

    _is_unstated: bool = PrivateAttr(False)

    @property
    def is_unstated(self) -> bool:
        """Whether it states no `revision`, so that one was made up for this call alone."""
        return self._is_unstated

    def unstated(self) -> Self:
        settings = self.model_copy(update={"revision": f"{UNSTATED}{token_hex(4)}"})
        settings._is_unstated = True
        return settings


#: The models that may charge for a request, and so need `prices` under `--max-cost`.
PaidSettings = RemoteSettings | PluginSettings


class BaselineSettings(ModelSettings):
    """Settings of a `baseline:` model."""

    OPTIONAL = ModelSettings.OPTIONAL | {"period"}
    POLICIES: ClassVar[tuple[str, ...]] = (
        *("random", "silent", "endless", "rhythm", "pauses"),
        *("yielding", "unyielding"),
    )

    #: For `rhythm`: the seconds between utterances, by default 5. `baseline:rhythm@5` sets it too.
    period: float | None = Field(default=None, ge=0.1, le=3600)

    @property
    def policy(self) -> str:
        return self.target.partition("@")[0]

    @property
    def seconds(self) -> float:
        return self.period or 5.0

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(streams=self.policy != "random", reads_media=False)


class AudioServerSettings(ModelSettings):
    """Settings of the connection to a TTS or ASR server."""

    FREE = RemoteSettings.FREE - {"tokens_per_minute"}

    #: The API's address with its version, such as `/v1`.
    base_url: str | None = None
    #: The environment variable that holds the key. By default, the vendor's usual one.
    key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    #: Seconds allowed for each try, to the end of its response.
    timeout: float = Field(default=120, gt=0)
    #: How many times a failed request is tried again.
    retries: int = Field(default=5, ge=0, le=100)
    #: Seconds to wait for a server that has answered and then goes away. 0 does not wait.
    outage_wait: float = Field(default_factory=lambda: OUTAGE_WAIT, ge=0)
    #: A rate limit to keep to.
    requests_per_minute: float | None = Field(default=None, gt=0)
    #: What it charges, for reports and `--max-cost`.
    prices: SpeechPrices | None = None


#: The fields, of any kind of voice, that cannot change its audio.
VOICE_FREE = AudioServerSettings.FREE | {"device", "languages", "clones", "concurrency"}


class RecogniserSettings(ModelSettings):
    """Settings of a local Whisper ASR model."""

    FREE = ModelSettings.FREE | {"device"}

    #: A branch, tag or commit of a Hub model. By default, `main`.
    revision: str | None = None
    #: Such as `"cpu"` or `"cuda:1"`. By default, the best device present.
    device: str | None = None
    #: A language code for every clip, such as `en`. By default the item's, or else it is detected.
    language: str | None = None


class PluginRecogniserSettings(ModelSettings):
    """Settings of an ASR model whose prefix another package registered."""

    FREE = ModelSettings.FREE | {"prices"}
    PLUGIN_GROUP = "avdialog.recognisers"

    #: What it charges, for reports and `--max-cost`.
    prices: SpeechPrices | None = None
    #: Keyword arguments for the plug-in. They are recorded, so a key among them is refused.
    options: PluginOptions = Field(default_factory=dict)
    #: A language code for every clip, such as `en`. By default the item's, or else it is detected.
    language: str | None = None


class CaptionerSettings(BaseModel):
    """A cascade's `[see]` table: the captioning model and its prompt."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    #: Any model but a baseline or a cascade. Its keys go directly in `[see]`.
    captioner: InstanceOf[MediaSettings]
    #: What the captioner is asked of each image or video.
    prompt: str = Field(default=CAPTION_PROMPT, pattern=r"\S")


class ListenSettings(BaseModel):
    """A cascade's `[listen]` table: when a turn ends, and what interrupts an answer."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    #: The VAD's probability from which a 32 ms frame counts as speech.
    threshold: float = Field(default=0.5, gt=0, lt=1)
    #: Seconds of silence that end the user's turn.
    silence: float = Field(default=0.7, ge=0.1, le=10)
    #: Seconds of speech that begin a turn.
    min_speech: float = Field(default=0.15, ge=0, le=10)
    #: Whether the user can interrupt. If not, the agent talks to the end and then answers.
    barge_in: bool = True
    #: Seconds of speech that begin a turn while the agent talks. Anything shorter is ignored.
    barge_in_speech: float = Field(default=0.8, ge=0, le=10)
    #: How many recent frames go with a turn, if `[see]` or `[answer]` takes images.
    frames: int = Field(default=1, ge=1, le=64)
    #: The rate at which those frames are taken, a second.
    fps: float = Field(default=1.0, ge=0.01, le=60)

    @property
    def trigger(self) -> str:
        """What makes the agent speak and stop, for a run's signature.

        >>> ListenSettings().trigger, ListenSettings(silence=1, barge_in=False).trigger
        ('vad@700ms,barge_in@800ms', 'vad@1000ms,no_barge_in')
        """
        stop = f"barge_in@{1000 * self.barge_in_speech:g}ms" if self.barge_in else "no_barge_in"
        return f"vad@{1000 * self.silence:g}ms,{stop}"


class CascadeSettings(ModelSettings):
    """Settings of a cascade, with a table for each stage."""

    #: A captioner, which replaces each image, and each video's picture, by a description.
    see: InstanceOf[CaptionerSettings] | None = None
    #: A recogniser, which replaces each sound by its transcript.
    hear: InstanceOf[ModelSettings] | None = None
    #: The model that writes the reply: any but a baseline or a cascade.
    answer: InstanceOf[MediaSettings]
    #: The keys of a voice file. The voice speaks the reply where a benchmark wants speech.
    speak: dict[str, JsonValue] | None = None
    #: Voice activity detection, which makes the cascade a voice agent in a stream.
    listen: InstanceOf[ListenSettings] | None = None

    @property
    def model_name(self) -> str:
        see = [self.see.captioner.model] if self.see else []
        hear = [self.hear.model] if self.hear else []
        speak = [str(self.speak.get("model", "voices"))] if self.speak else []
        return " + ".join([*see, *hear, self.answer.model, *speak])

    @property
    def capabilities(self) -> Capabilities:
        captioner = self.see.captioner.capabilities if self.see else None
        joined = self.answer.capabilities.in_cascade(
            captioner, recogniser=bool(self.hear), voice=bool(self.speak)
        )
        return replace(joined, streams=self.listen is not None)

    @property
    def answering(self) -> ModelSettings:
        return self.answer

    @property
    def turn_models(self) -> tuple[ModelSettings, ...]:
        return (self.see.captioner, self.answer) if self.see else (self.answer,)

    def overridden(self, values: Mapping[str, Any]) -> ModelSettings:
        return self.model_copy(update={"answer": self.answer.overridden(values)})

    def identity(self) -> dict[str, Any]:
        see = {"see": {**s.captioner.identity(), "prompt": s.prompt}} if (s := self.see) else {}
        hear = {"hear": self.hear.identity()} if self.hear else {}
        speak = {"speak": _voice_identity(self.speak)} if self.speak else {}
        listen = {"listen": self.listen.model_dump(mode="json")} if self.listen else {}
        answer = {"answer": self.answer.identity()}
        return {"model": self.model, **see, **hear, **answer, **speak, **listen}


def with_fps_after(name: str, identity: Mapping[str, Any]) -> dict[str, Any]:
    """Move `fps` to where stored runs have it, since their digests depend on the order."""
    names = [each for each in identity if each != "fps"]
    names.insert(names.index(name) + 1, "fps")
    return {each: identity[each] for each in names}


def _interleave_error(video: str) -> InputError:
    return InputError(
        f'video = "{video}" sends a video as one part, so "interleave" cannot put sound into it.',
        'set video = "frames", or remove "interleave".',
    )


def _has_field(fields: JsonValue, path: str) -> bool:
    for name in path.split("."):
        if not (isinstance(fields, dict) and name in fields):
            return False
        fields = fields[name]
    return True


def components(identity: Mapping[str, Any]) -> dict[str, str]:
    """Return the spec of each stage, given `identity()` of the settings or a manifest's copy.

    >>> components({"model": "cascade", "answer": {"model": "hf:a"}, "speak": {"model": "espeak"}})
    {'answer': 'hf:a', 'speak': 'espeak'}
    """
    if identity["model"] != "cascade":
        return {"model": identity["model"]}
    return {stage: _stage_spec(identity[stage]) for stage in STAGES if identity.get(stage)}


def system_of(identity: Mapping[str, Any]) -> str:
    """Return the kind of system, given `identity()` of the settings or a manifest's copy."""
    if identity.get("model") != "cascade":
        return "end_to_end"
    return "cap2dial" if identity.get("see") else "avqa2tts" if identity.get("speak") else "cascade"


def _stage_spec(table: Mapping[str, Any]) -> str:
    """Return a stage's spec, or the joined specs of a voice with a table for each language."""
    if "model" in table:
        return str(table["model"])
    return ", ".join(
        dict.fromkeys(_stage_spec(t) for t in table.values() if isinstance(t, Mapping))
    )


def _voice_identity(voice: Mapping[str, Any]) -> dict[str, Any]:
    """Return a voice's table, and its languages', without fields that cannot change the audio."""
    return {
        name: _voice_identity(value) if isinstance(value, dict) and "model" in value else value
        for name, value in voice.items()
        if name not in VOICE_FREE
    }
