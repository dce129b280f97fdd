"""Special handling for Qwen2.5-Omni and Qwen3-Omni."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

_THINKERS = {"qwen2_5_omni_thinker", "qwen3_omni_moe_thinker"}
#: Their checkpoints' generation settings name no end token for the Thinker.
END_TOKENS = ("<|im_end|>", "<|endoftext|>")
#: The parts that only turn the finished text into speech.
SPEECH_PARTS = ("talker.", "token2wav.", "code2wav.")
#: The prefix of the Talker's settings in `[extra]`.
TALKER_PREFIX = "talker_"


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
