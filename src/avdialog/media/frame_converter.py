"""Conversion of decoded video frames to upright SDR images with square pixels."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from avdialog.media import files
from avdialog.media.files import UnreadableError
from avdialog.media.images import fit_size, resize_image

Pixels = NDArray[np.float32]

PQ, HLG = "smpte2084", "arib-std-b67"
# Linear RGB in these primaries to linear BT.709.
_TO_BT709 = {
    "bt2020": [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    "smpte432": [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
# In nits: diffuse white by ITU-R BT.2408, and the display that HLG is graded for.
_WHITE, _PEAK = 203.0, 1000.0
_KNEE = 0.5
_GAMMA = 2.4  # ITU-R BT.1886

DISPLAY_MATRIX = "Display Matrix"

# By the signs of a, b, c and d, where a pixel at (x, y) is shown at (ax + cy, bx + dy).
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


class FrameConverter:
    """A converter of one stream's raw frames to upright SDR images with square pixels."""

    def __init__(self, parameters: Any, aspect: float, max_side: int | None) -> None:
        import torch
        from torchcodec.decoders import ColorConverter

        self._plain = ColorConverter("cpu")
        self._precise = ColorConverter("cpu", output_dtype=torch.float32)
        self._parameters = parameters
        self._turn = _turn((parameters.coded_side_data or {}).get(DISPLAY_MATRIX))
        self._aspect = aspect
        self._max_side = max_side

    def size(self, frame: Any) -> tuple[int, int]:
        """Return a frame's size after scaling and before rotation."""
        shown = max(1, round(frame.width * self._aspect)), frame.height
        check_frame_size(*shown)
        return fit_size(shown, self._max_side)

    def to_image(self, frame: Any) -> Image.Image:
        """Convert a raw frame to an RGB image."""
        size = self.size(frame)
        transfer = self._tag(frame, "color_transfer_characteristic")
        primaries = self._tag(frame, "color_primaries")
        if needs_mapping(transfer, primaries):
            # Mapping costs far more than scaling, so it comes second.
            planes = self._precise.convert(frame).data.numpy()
            signal = np.dstack([np.asarray(resize_image(Image.fromarray(p), size)) for p in planes])
            image = Image.fromarray(_to_sdr(signal, transfer, primaries))
        else:
            pixels = self._plain.convert(frame).data.permute(1, 2, 0).numpy()
            image = resize_image(Image.fromarray(pixels), size)
        return image if self._turn is None else image.transpose(self._turn)

    def _tag(self, frame: Any, name: str) -> str:
        # Some files tag only the container, and the decoder then reports nothing.
        own = getattr(frame, name)
        return str(getattr(self._parameters, name) if own in ("unknown", "unspecified") else own)


def needs_mapping(transfer: str, primaries: str) -> bool:
    """Return whether frames with these colour tags are HDR or wide-gamut."""
    return transfer in (PQ, HLG) or primaries in _TO_BT709


def _to_sdr(signal: Pixels, transfer: str, primaries: str) -> NDArray[np.uint8]:
    """Map (height, width, 3) signal values from 0 to 1 onto 8-bit BT.709."""
    signal = signal.clip(0, 1)
    is_hdr = transfer in (PQ, HLG)
    if is_hdr:
        light = (_pq_nits(signal) if transfer == PQ else _hlg_nits(signal)) / _WHITE
    else:
        light = signal**_GAMMA
    if primaries != "bt709":
        light = light @ np.array(_TO_BT709.get(primaries, _TO_BT709["bt2020"]), np.float32).T
    if is_hdr:
        light = _roll_off(light)
    pixels: NDArray[np.uint8] = (light.clip(0, 1) ** (1 / _GAMMA) * 255 + 0.5).astype(np.uint8)
    return pixels


def _pq_nits(signal: Pixels) -> Pixels:
    """Apply the PQ EOTF of ITU-R BT.2100."""
    power = signal ** (1 / 78.84375)
    ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return np.asarray(10_000 * ratio ** (1 / 0.1593017578125), np.float32)


def _hlg_nits(signal: Pixels) -> Pixels:
    """Apply the HLG EOTF of ITU-R BT.2100, whose system gamma is 1.2 at 1000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal * signal / 3, bright)
    return np.asarray(_PEAK * scene * (scene @ _BT2020_LUMA)[..., None] ** 0.2, np.float32)


def _roll_off(light: Pixels) -> Pixels:
    """Compress highlights above the knee towards 1. One gain per pixel preserves hue."""
    top = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
    excess = top - _KNEE
    eased = _KNEE + excess / (1 + excess / (1 - _KNEE))
    return np.asarray(light * (eased / top)[..., None], np.float32)


def check_frame_size(width: int, height: int) -> None:
    if width * height > files.MAX_FRAME_PIXELS:
        raise UnreadableError(
            f"its {width}x{height} frames are past the limit of "
            f"{files.MAX_FRAME_PIXELS:,} pixels. Scale it down."
        )


def _turn(matrix: bytes | None) -> Image.Transpose | None:
    """Return the rotation or flip that a display matrix describes, if any."""
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    # Other angles go to the nearest quarter turn.
    a, b, c, d = map(int, np.sign((a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)))
    return _TURNS.get((a, b, c, d))
