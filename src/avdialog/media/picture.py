"""A decoded video frame as it is shown: upright, with square pixels, in ordinary colours."""

import struct
from typing import Any

import numpy as np
from PIL import Image

from avdialog.media import limits
from avdialog.media.colour import needs_mapping, to_sdr
from avdialog.media.images import fitted, resized
from avdialog.media.reading import Unreadable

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


class Painter:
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
        return fitted(shown, self._max_side)

    def paint(self, frame: Any) -> Image.Image:
        """Convert a raw frame to an RGB image."""
        size = self.size(frame)
        transfer = self._tag(frame, "color_transfer_characteristic")
        primaries = self._tag(frame, "color_primaries")
        if needs_mapping(transfer, primaries):
            # Mapping costs far more than scaling, so it comes second.
            planes = self._precise.convert(frame).data.numpy()
            signal = np.dstack([np.asarray(resized(Image.fromarray(p), size)) for p in planes])
            image = Image.fromarray(to_sdr(signal, transfer, primaries))
        else:
            pixels = self._plain.convert(frame).data.permute(1, 2, 0).numpy()
            image = resized(Image.fromarray(pixels), size)
        return image if self._turn is None else image.transpose(self._turn)

    def _tag(self, frame: Any, name: str) -> str:
        # Some files tag only the container, and the decoder then reports nothing.
        own = getattr(frame, name)
        return str(getattr(self._parameters, name) if own in ("unknown", "unspecified") else own)


def check_frame_size(width: int, height: int) -> None:
    if width * height > limits.MAX_FRAME_PIXELS:
        raise Unreadable(
            f"its {width}x{height} frames are past the limit of "
            f"{limits.MAX_FRAME_PIXELS:,} pixels. Scale it down."
        )


def _turn(matrix: bytes | None) -> Image.Transpose | None:
    """Return the rotation or flip that a display matrix describes, if any."""
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    # Other angles go to the nearest quarter turn.
    a, b, c, d = map(int, np.sign((a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)))
    return _TURNS.get((a, b, c, d))
