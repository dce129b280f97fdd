import numpy as np
import pytest
from PIL import Image

from avdialog.media.audio import load_sound
from avdialog.media.images import load_image
from avdialog.media.sound import same_sound
from avdialog.media.video import load_soundtrack, sample_frames
from support.cases import CASES, needs_cases
from support.media import difference, ffmpeg, ffmpeg_picture, ffmpeg_samples, media, needs_ffmpeg

pytestmark = [needs_cases, needs_ffmpeg]
FOLDER = CASES / "media"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "duration", "middle"),
    [
        ("nasa_13013.mp4", 13.013, 195),
        ("nasa_13013_rotated.mp4", 0.567, 8),
        ("test_non_zero_start.mp4", 0.4, 6),
        ("testsrc2_odd_height_and_width_vp9.mp4", 1, 12),
        ("h265_10bits.mp4", 1, 15),
        ("av1_video.mkv", 5, 62),
        ("testsrc2_vp8.webm", 1, 15),
    ],
)
def test_the_middle_frame_is_ffmpegs(name, duration, middle):
    clip = sample_frames(media(FOLDER / name), 1)
    assert clip.duration == pytest.approx(duration, abs=0.002)
    assert difference(clip.frames[0], ffmpeg_picture(FOLDER / name, middle, "scale=iw*sar:ih")) < 3


@pytest.mark.parametrize("form", ["f32", "s24", "s32_8000", "u8"])
def test_wav_samples_are_ffmpegs(form):
    path = FOLDER / f"sine_mono_{form}.wav"
    np.testing.assert_allclose(load_sound(media(path)).samples, ffmpeg_samples(path, 1), atol=1e-7)


@pytest.mark.slow
def test_the_mp3_is_the_videos_soundtrack():
    mp3 = load_sound(media(FOLDER / "nasa_13013.mp4.audio.mp3"))
    assert (len(mp3.samples), mp3.rate) == (2, 8000)
    assert same_sound(mp3, load_soundtrack(media(FOLDER / "nasa_13013.mp4")))


@pytest.mark.parametrize("name", ["cmyk.jpg", "gradient.webp", "grayscale_16bit.png"])
def test_images_are_ffmpegs(name):
    assert difference(load_image(media(FOLDER / name)), ffmpeg_picture(FOLDER / name)) < 2


def test_transparency_lies_on_white():
    image = load_image(media(FOLDER / "rgba.png"))
    raw = ffmpeg("-i", FOLDER / "rgba.png", "-pix_fmt rgba -f rawvideo -")
    rgba = np.frombuffer(raw, np.uint8).reshape(image.height, image.width, 4) / 255
    expected = (rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:]) * 255
    assert difference(image, Image.fromarray(expected.round().astype(np.uint8))) < 1
