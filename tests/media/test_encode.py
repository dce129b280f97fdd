import numpy as np
import pytest
from PIL import Image

from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound
from support.media import (
    difference,
    ffmpeg_picture,
    ffmpeg_samples,
    frame_number,
    needs_ffmpeg,
    numbered_frames,
    onsets,
)

pytestmark = [pytest.mark.slow, needs_ffmpeg]


@pytest.mark.parametrize(("rate", "stored_rate"), [(16_000, 16_000), (10_000, 48_000)])
def test_ffmpeg_plays_it_in_sync(tmp_path, rate, stored_rate):
    samples = np.zeros((2, 2 * rate), np.float32)
    samples[:, rate : rate + 1000] = 0.5 * np.sin(np.arange(1000))
    data = encode_video(iter(numbered_frames(25)), 12.5, Sound(samples, rate))
    assert data.index(b"moov") < data.index(b"avcC") < data.index(b"mp4a") < data.index(b"mdat")
    (path := tmp_path / "a.mp4").write_bytes(data)
    assert frame_number(ffmpeg_picture(path, 24)) == 24
    assert onsets(Sound(ffmpeg_samples(path, 2), stored_rate)) == pytest.approx([1], abs=0.005)


def test_an_odd_size_grows_and_keeps_its_colour(tmp_path):
    frame = np.full((33, 65, 3), (200, 30, 60), np.uint8)
    (path := tmp_path / "a.mp4").write_bytes(encode_video([frame], 10, None))
    assert difference(ffmpeg_picture(path), Image.new("RGB", (66, 34), (200, 30, 60))) < 3


def test_bad_frames_are_refused():
    with pytest.raises(ValueError, match="at least one frame"):
        encode_video([], 10, None)
    with pytest.raises(ValueError, match=r"frame 1 is uint8 \(8, 8, 3\)"):
        encode_video([np.zeros((side, side, 3), np.uint8) for side in (16, 8)], 10, None)
