"""Linear layers through oneDNN on AMD processors, where torch's default of MKL is slower.

`bench/linear.py` measures both. The arithmetic is float32 either way.
"""

from functools import cache
from pathlib import Path

import torch


class OneDnnLinear(torch.nn.Linear):  # type: ignore[misc, unused-ignore]
    """A linear layer whose input is put in oneDNN's layout, which makes torch use that library."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.dtype != torch.float32 or not input.is_cpu or input.dim() < 2 or not input.numel():
            return super().forward(input)
        return super().forward(input.to_mkldnn()).to_dense()


@cache
def is_faster() -> bool:
    """Return whether this is Linux on an AMD processor, where the gain has been measured."""
    about = Path("/proc/cpuinfo")
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return bool(has_both and about.is_file() and b"AuthenticAMD" in about.read_bytes())


def use_onednn(model: torch.nn.Module) -> None:
    """Convert a model's plain linear layers in place. Their weights stay as they are."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.__class__ = OneDnnLinear
