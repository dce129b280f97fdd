"""One request's tensors, and their collation into a batch."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from avdialog.scoring.replies import open_thinking

_PER_TOKEN = {"input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids"}
# Qwen's audio encoders read only the frames under the mask, so these may grow on the right.
_AUDIO_MASK = "feature_attention_mask"
_PER_FRAME = {"input_features", _AUDIO_MASK}


@dataclass(frozen=True, eq=False)
class Row:
    """One request's prompt and input tensors.

    Each request goes through the processor alone, so that its features cannot depend on the rest of
    its batch, and its decoded frames can be dropped at once.
    """

    #: Arguments for `generate`, as a batch of one.
    inputs: dict[str, Any]
    prompt: str
    notes: tuple[str, ...]
    #: Whether its reply is to be spoken too.
    speak: bool = False
    #: The JSON Schema that its reply is held to.
    schema: Mapping[str, Any] | None = None
    #: Whether other rows in its batch would change its features.
    alone: bool = False

    @cached_property
    def length(self) -> int:
        return int(self.inputs["input_ids"].shape[1])

    @property
    def thinks(self) -> str:
        """Return the marker with which the prompt opens the model's thinking, or ""."""
        return open_thinking(self.prompt)

    @cached_property
    def size(self) -> int:
        """Return the tensors' size in bytes, which for media also measures the encoders' work."""
        return sum(getattr(value, "nbytes", 0) for value in self.inputs.values())

    @cached_property
    def form(self) -> Hashable:
        """Return a key that is equal for rows that can share a batch."""
        if self.alone or self.speak:  # for the Talker, every layer's states are kept
            return object()
        return frozenset((key, self._tensor_key(key, value)) for key, value in self.inputs.items())

    def _tensor_key(self, key: str, value: Any) -> Hashable:
        import torch

        if value is None or isinstance(value, bool | str):
            return value
        if not torch.is_tensor(value) or not value.ndim:
            return object()  # there is no telling how to join these, so the row runs alone
        return value.dtype, tuple(value.shape[1 : -1 if self.stretches(key) else None])

    def stretches(self, key: str) -> bool:
        """Return whether the tensor `key` may be padded along its last dimension."""
        return key in _PER_TOKEN or (key in _PER_FRAME and _AUDIO_MASK in self.inputs)


def collate(rows: Sequence[Row], pad_token: int) -> dict[str, Any]:
    """Join rows with one `batch_key`. Tokens are left-padded, so that replies start together."""
    import torch

    first = rows[0]
    joined = dict(first.inputs)
    for key, value in first.inputs.items():
        if len(rows) == 1 or not torch.is_tensor(value):
            continue
        values = [row.inputs[key] for row in rows]
        if first.stretches(key):
            width = max(each.shape[-1] for each in values)
            values = [_pad(key, each, width, pad_token) for each in values]
        joined[key] = torch.cat(values)
    return joined


def _pad(key: str, value: Any, width: int, pad_token: int) -> Any:
    from torch.nn.functional import pad

    gap = width - value.shape[-1]
    sides = (gap, 0) if key in _PER_TOKEN else (0, gap)
    return pad(value, sides, value=pad_token if key == "input_ids" else 0)
