"""Writing MP4 files that browsers play."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from avdialog.base.errors import InputError
from avdialog.media.decoder import check_decoder
from avdialog.media.layout import inspect
from avdialog.media.reading import Unreadable
from avdialog.media.sound import Sound

_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
# The AAC encoder's limit.
_MAX_CHANNELS = 8
_TRIAL_BYTES = 1024**2
_ENCODER_OPTIONS = {
    "threads": 1,
    # With the macroblock tree, the same frames give different bytes from one run to the next.
    "x264-params": "mbtree=0",
    "movflags": "+faststart",
    # Untagged, a player would guess the colour matrix from the picture's size.
    "colorspace": "smpte170m",
    "color_range": "tv",
}


def encode_video(frames: Iterable[NDArray[np.uint8]], fps: float, sound: Sound | None) -> bytes:
    """Encode (height, width, 3) RGB frames, read one at a time, as an H.264 and AAC MP4.

    The sound starts with the first frame. An odd side grows by one pixel, as H.264 requires.
    """
    remaining = iter(frames)
    first = next(remaining, None)
    if first is None or not fps > 0:
        raise ValueError("a video needs at least one frame and a positive frame rate")
    if sound is not None and len(sound.samples) > _MAX_CHANNELS:
        raise Unreadable(
            f"its {len(sound.samples)} channels are past the limit of {_MAX_CHANNELS} for a video "
            "that is cut or encoded again. Mix it down, or keep only the channels that matter."
        )
    check_decoder()
    import torch
    from torchcodec.encoders import Encoder

    height, width = first.shape[:2]
    encoder = Encoder()
    video = encoder.add_video(
        height=height + height % 2,
        width=width + width % 2,
        frame_rate=fps,
        device="cpu",
        codec="libx264",
        pixel_format="yuv420p",
        crf=20,
        preset="veryfast",
        extra_options=_ENCODER_OPTIONS,
    )
    if sound is not None:
        sound = sound if sound.rate in _AAC_RATES else sound.resampled(48_000)
        audio = encoder.add_audio(sample_rate=sound.rate, num_channels=len(sound.samples))
    # Moving the index to the front rereads the output, which FFmpeg can do only with a path.
    with _scratch_file() as path:
        with encoder.open_file(path):
            for number, frame in enumerate(chain([first], remaining)):
                if frame.shape != (height, width, 3) or frame.dtype != np.uint8:
                    raise ValueError(
                        f"frame {number} is {frame.dtype} {frame.shape}, "
                        f"not uint8 {(height, width, 3)}"
                    )
                video.add_frames(torch.from_numpy(_planes(frame))[None])
            if sound is not None:
                samples = np.ascontiguousarray(sound.samples.clip(-1, 1), dtype=np.float32)
                audio.add_samples(torch.from_numpy(samples))
        data = path.read_bytes()
        # FFmpeg may close a file whose end it could not write, and report nothing.
        inspect(BytesIO(data))
        return data


@contextmanager
def _scratch_file() -> Iterator[Path]:
    """Yield a temporary path. If its disk is full, blame a failure on that, not on the media."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="avdialog-")
    except OSError as error:
        raise _disk_full_error(error) from error
    with folder:
        path = Path(folder.name) / "video.mp4"
        try:
            yield path
        except (RuntimeError, OSError, Unreadable):
            # FFmpeg's errors do not always say why, so the write is tried again.
            try:
                with path.open("ab") as file:
                    file.write(os.urandom(_TRIAL_BYTES))
            except OSError as error:
                raise _disk_full_error(error) from error
            raise


def _disk_full_error(error: OSError) -> InputError:
    folder = tempfile.tempdir or os.environ.get("TMPDIR", "/tmp")
    return InputError(
        f"cannot write a video to the temporary folder {folder}: {error.strerror}.",
        "free some space there, or set TMPDIR to a folder with room, then repeat the command.",
    )


def _planes(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a frame channels first, with even sides. In torch, this copy spins every core."""
    height, width = frame.shape[:2]
    planes = frame.transpose(2, 0, 1).copy()
    if height % 2 or width % 2:
        return np.pad(planes, ((0, 0), (0, height % 2), (0, width % 2)), mode="edge")
    return planes
