"""What Qwen2.5-Omni and Qwen3-Omni need beyond the common path, above all their Talker."""

import copy
import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.readers import file_digest
from avdialog.models.base import Message
from avdialog.models.hf.checkpoint import Checkpoint
from avdialog.models.hf.devices import ModelWorker
from avdialog.models.hf.options import check_talker_options
from avdialog.models.hf.sources import ModelSource, explain_load_errors
from avdialog.models.inputs import with_system_prompt
from avdialog.models.loaded import load_once
from avdialog.models.waveform import waveform_wav

_THINKERS = {"qwen2_5_omni_thinker", "qwen3_omni_moe_thinker"}
#: Their checkpoints' generation settings name no end token for the Thinker.
END_TOKENS = ("<|im_end|>", "<|endoftext|>")
#: The parts that only turn the finished text into speech.
SPEECH_PARTS = ("talker.", "token2wav.", "code2wav.")
#: The prefix of the Talker's settings in `[extra]`.
TALKER_PREFIX = "talker_"

SPEECH_CUT = "the Talker reached its token limit, so the speech may lack its end"
#: The sample rate of both vocoders. No configuration file states it.
RATE = 24_000
_MAX_TOKENS = 4096
_SPEAKERS = "spk_dict.pt"
#: By model type: the whole model's class, and the name of its vocoder.
_FAMILIES = {
    "qwen2_5_omni": ("Qwen2_5OmniForConditionalGeneration", "token2wav"),
    "qwen3_omni_moe": ("Qwen3OmniMoeForConditionalGeneration", "code2wav"),
}
_NO_VOICE = 'remove "voice"; to hear its text, give it a [speak] table in a cascade.'


def thinker_config(config: Any) -> Any:
    """Return the configuration of the Thinker, which writes text, or None for other models."""
    inner = getattr(config, "thinker_config", config)
    return inner if inner.model_type in _THINKERS else None


def is_batch_sensitive(config: Any, inputs: Mapping[str, Any]) -> bool:
    """Return whether batching would change this input's audio features.

    Qwen3-Omni pads audio shorter than a chunk to the batch's longest, and hears the padding.
    """
    mask = inputs.get("feature_attention_mask")
    if config.model_type != "qwen3_omni_moe_thinker" or mask is None:
        return False
    longest = int(mask.sum(dim=1).max())
    # Its convolutions halve the frames three times, and read past the end only of an odd number.
    return bool(longest < 2 * config.audio_config.n_window and longest % 8)


def with_frame_rates(processor: Any, rates: Sequence[float]) -> Any:
    """Return a copy of the processor that times each video by its own sampled frame rate.

    The processor ignores `VideoMetadata`, and its `fps` argument is one number for all videos.
    """

    def replace_video_token(video_inputs: Any, video_idx: int, **kwargs: Any) -> Any:
        seconds = processor.video_processor.temporal_patch_size / rates[video_idx]
        # The processor interleaves in float64 and the model numbers positions in float32.
        # A binary fraction is exact in both, so they agree on which token comes first.
        video_inputs["video_second_per_grid"][video_idx] = max(1, round(seconds * 1024)) / 1024
        return processor.replace_video_token(video_inputs, video_idx=video_idx, **kwargs)

    changed = copy.copy(processor)
    changed.replace_video_token = replace_video_token
    # It mistakes a placeholder quoted in a question for a real one. `ChatTemplate` checks instead.
    changed.validate_inputs = lambda **_: None
    return changed


class Talker(ABC):
    """Base class of a Qwen omni model's Talker and vocoder. `__init__` checks the voice."""

    def __init__(self, name: str, config: Any, voice: str, extra: Mapping[str, Any]) -> None:
        if config.model_type not in _FAMILIES or not config.enable_audio_output:
            raise InputError(
                f"{name} cannot speak: it is no Qwen omni model with a Talker.", _NO_VOICE
            )
        self._name = name
        self._class, vocoder = _FAMILIES[config.model_type]
        self._is_qwen2_5 = config.model_type == "qwen2_5_omni"
        #: What decides the speech besides the model's revision.
        self.facts: dict[str, str] = {}
        self._speakers = (
            self._read_speakers() if self._is_qwen2_5 else config.talker_config.speaker_id
        )
        names = {speaker.lower(): speaker for speaker in self._speakers or ()}
        if voice.lower() not in names:
            raise unknown_name_error(f"{name} voice", voice, names.values())
        self._voice = names[voice.lower()]
        options = {key: value for key, value in extra.items() if key.startswith(TALKER_PREFIX)}
        check_talker_options(options)
        self._options = {"talker_max_new_tokens": _MAX_TOKENS, **options}
        parts = self._parts()
        if parts and (missing := sorted({"talker", vocoder} - parts)):
            raise InputError(f"{name} has no weights for its {missing[0]}.", _NO_VOICE)
        self._whole: Any = None
        # Qwen3-Omni's own code triggers this warning.
        warnings.filterwarnings("ignore", "Passing `repetition_penalty` with `inputs_embeds`")

    def prompted(self, messages: Sequence[Message]) -> tuple[Sequence[Message], tuple[str, ...]]:
        """Return the messages with the system prompt for speech, and notes on any change."""
        # The same separator as for a template that has no system role.
        return with_system_prompt(messages, "") if self._is_qwen2_5 else (messages, ())

    def attach(self, whole: Any, thinker: Any, worker: ModelWorker) -> None:
        """Speak with the weights of the `whole` model from now on."""
        self._whole, whole.speaker_map = whole, self._speakers
        if not self._is_qwen2_5:
            # Its Talker needs this to place a sound beside a picture, and lacks it.
            whole.talker.config.audio_config = thinker.config.audio_config
        worker.watch(whole)

    def say(
        self, thinker: Any, inputs: Mapping[str, Any], thinker_output: Any, ends: list[int]
    ) -> tuple[bytes, tuple[str, ...]]:
        """Return WAV speech and notes for the Thinker's output, which has its hidden states."""
        # The whole model would write the reply again, and it fails on an empty one.
        replayed = copy.copy(thinker)
        replayed.generate = lambda **_: thinker_output
        # Qwen2.5-Omni would hand pixels on to its Talker, which refuses them.
        given = {f"thinker_{k}" if k.startswith("pixel_") else k: v for k, v in inputs.items()}
        if given.get("use_audio_in_video"):
            given["talker_use_audio_in_video"] = True  # Qwen3-Omni would not hand it on
        steps = _StepCounter()
        vars(self._whole)["thinker"] = replayed
        try:
            _, waveform = self._whole.generate(
                **given,
                **self._options,
                speaker=self._voice,
                thinker_eos_token_id=ends,
                talker_stopping_criteria=[steps],
            )
        finally:
            del vars(self._whole)["thinker"]
        cut = steps.count >= self._options["talker_max_new_tokens"]
        speech = waveform_wav(waveform.reshape(-1), RATE, self._name)
        return speech, (SPEECH_CUT,) if cut else ()

    @abstractmethod
    def _parts(self) -> set[str]:
        """Return the names of the model's parts that have weights, or none if that is unknown."""

    @abstractmethod
    def _read_speakers(self) -> dict[str, Any]:
        """Return Qwen2.5-Omni's voices, which are not among its weights."""


class InMemoryTalker(Talker):
    """The Talker of a whole model that is in memory."""

    def __init__(self, name: str, whole: Any, voice: str, extra: Mapping[str, Any]) -> None:
        self._given = whole
        super().__init__(name, whole.config, voice, extra)

    def _parts(self) -> set[str]:
        return {name for name, _ in self._given.named_children()}

    def _read_speakers(self) -> dict[str, Any]:
        return dict(self._given.speaker_map)


class SavedTalker(Talker):
    """The Talker of a checkpoint. Its weights load only when speech is wanted."""

    def __init__(self, checkpoint: Checkpoint, voice: str, extra: Mapping[str, Any]) -> None:
        self._checkpoint = checkpoint
        super().__init__(checkpoint.name, checkpoint.config, voice, extra)

    def load(
        self, spec: str, thinker: Any, worker: ModelWorker, attention: Mapping[str, str]
    ) -> None:
        """Load the weights, once, on the device of the Thinker's first layer."""
        if self._whole is None:
            device = str(thinker.get_input_embeddings().weight.device)
            checkpoint, dtype = self._checkpoint, str(thinker.dtype).removeprefix("torch.")
            loader = _without_thinker(self._class)
            load = partial(checkpoint.load_weights, loader, device, dtype, **attention)
            key = ("talker", checkpoint.revision, device, dtype, attention)
            self.attach(load_once(spec, key, load), thinker, worker)

    def _parts(self) -> set[str]:
        return _saved_parts(self._checkpoint.source)

    def _read_speakers(self) -> dict[str, Any]:
        import torch

        path = self._checkpoint.source.file(_SPEAKERS)
        if path is None:
            raise InputError(
                f"{self._checkpoint.name} has no {_SPEAKERS}, which holds its voices.",
                'copy that file from the model that it was trained from, or remove "voice".',
            )
        with explain_load_errors(str(path)):
            self.facts["voices"] = file_digest(path)[:16]
            return dict(torch.load(path, map_location="cpu", weights_only=True))


class _StepCounter:
    """A stopping criterion that never stops, and counts the steps."""

    count = 0

    def __call__(self, input_ids: Any, *_: Any, **__: Any) -> Any:
        self.count += 1
        return input_ids.new_zeros(len(input_ids)).bool()


def _saved_parts(source: ModelSource) -> set[str]:
    """Return the top-level prefixes of the weights' names, or none without safetensors."""
    from safetensors import safe_open

    with explain_load_errors(source.name):
        if single := source.file("model.safetensors"):
            with safe_open(single, "pt") as weights:
                names = weights.keys()
        elif index := source.file("model.safetensors.index.json"):
            names = json.loads(index.read_bytes())["weight_map"]
        else:
            names = []
    return {name.partition(".")[0] for name in names}


def _without_thinker(name: str) -> Any:
    """Return a subclass of the whole model that loads no second copy of the Thinker."""
    import transformers

    whole = getattr(transformers, name)

    def init(self: Any, config: Any) -> None:
        whole.__init__(self, config)  # on the meta device, where it takes no memory
        del self.thinker

    members = {
        "__init__": init,
        # transformers finds how to convert a checkpoint's weights by the class's name and module.
        "__module__": whole.__module__,
        # Qwen2.5-Omni's own cannot report missing weights, and takes voices from the latest commit.
        "from_pretrained": vars(transformers.PreTrainedModel)["from_pretrained"],
    }
    return type(name, (whole,), members)
