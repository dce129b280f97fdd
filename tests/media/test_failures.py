import io
import random

import numpy as np
import pytest
from PIL import Image

from avdialog.base.errors import MediaError
from avdialog.media import files
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.images import image_payload, load_image
from avdialog.media.prepared import has_sound
from avdialog.media.video import load_soundtrack, sample_frames
from support.media import H264, babble, beep, ffmpeg, media, needs_ffmpeg, numbered_video

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))


def frames(file):
    return sample_frames(file, 4)


def noise(form):
    buffer = io.BytesIO()
    NOISE.save(buffer, form)
    return buffer.getvalue()


def cut(data, share=0.7):
    return MediaFile("cut", data[: int(len(data) * share)])


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a.mp4"
    return numbered_video(path, f"{beep()} {H264} -movflags +faststart")


@pytest.mark.parametrize(
    "read", [load_image, image_payload, load_sound, frames, has_sound, load_soundtrack]
)
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"#EXTM3U\n#EXTINF:4,\na.ts\n", "playlist"),
        (b"ffconcat version 1.0\nfile a.mp4\n", "playlist"),
        pytest.param(b"\1\2\3" * 999, "this is not", marks=pytest.mark.slow, id="junk"),
    ],
)
def test_what_is_not_media_is_named(read, data, cause):
    with pytest.raises(MediaError, match=f"^clip: .*{cause}"):
        read(MediaFile("clip", data))


def test_a_missing_file_and_a_failing_reader(tmp_path):
    with pytest.raises(MediaError, match=r"^a.wav: no such file"):
        load_sound(media(tmp_path / "a.wav"))
    with pytest.raises(MediaError, match=r"^a.png: cannot be read"):
        load_image(MediaFile("a.png", (tmp_path / "a.png").read_bytes))


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile a.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\na.ts\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
def test_a_playlist_that_escapes_the_first_check_opens_nothing(tmp_path, monkeypatch, script):
    monkeypatch.setattr("avdialog.media.files._refuse_stand_ins", lambda head: None)
    monkeypatch.chdir(tmp_path)
    numbered_video(tmp_path / "a.ts")
    (path := tmp_path / "list.m3u8").write_text(script)
    assert ffmpeg("-i", path, "-f framecrc -"), "ffmpeg itself follows it"
    for file in (media(path), MediaFile(path.name, script.encode())):
        with pytest.raises(MediaError, match=r"^list.m3u8: "):
            frames(file)


@pytest.mark.parametrize("read", [load_image, image_payload])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
def test_a_cut_image(read, form):
    with pytest.raises(MediaError, match=r"^cut: the file is (cut short|damaged)"):
        read(cut(noise(form)))


def test_a_png_with_a_hole_is_not_sent():
    data = noise("PNG")
    with pytest.raises(MediaError, match="damaged"):
        image_payload(MediaFile("a.png", data[:500] + bytes(99) + data[599:]))


@pytest.mark.parametrize("share", [0.0003, 0.7])
def test_a_cut_wav(share):
    assert plain_wav(cut(babble().wav(), share)) is None
    with pytest.raises(MediaError, match=r"^cut: the file is cut short"):
        load_sound(cut(babble().wav(), share))


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.m4a", "a.opus", "a.aiff"])
def test_cut_audio(tmp_path, name):
    ffmpeg("-i -", tmp_path / name, stdin=babble().wav())
    with pytest.raises(MediaError, match=r"^cut: the file is (cut short|damaged)"):
        load_sound(cut((tmp_path / name).read_bytes()))


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", ""),
        ("a.mp4", "-movflags +faststart"),
        ("a.mp4", "-movflags frag_keyframe+empty_moov"),
        ("a.mkv", ""),
        ("a.avi", ""),
        ("a.flv", ""),
    ],
)
def test_a_cut_video_is_not_taken_for_a_short_one(tmp_path, video, name, options):
    ffmpeg("-i", video, "-c copy", options, tmp_path / name)
    for read in (frames, load_soundtrack):
        with pytest.raises(MediaError, match=r"^cut: the file is cut short"):
            read(cut((tmp_path / name).read_bytes()))


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_download_that_was_allocated_but_not_filled(tmp_path, video, name):
    ffmpeg("-i", video, "-c copy -movflags +faststart", tmp_path / name)
    data = (tmp_path / name).read_bytes()
    for read in (frames, load_soundtrack):
        with pytest.raises(MediaError, match=r"^a: the file is (cut short|damaged)"):
            read(MediaFile("a", data[: len(data) * 3 // 4].ljust(len(data), b"\0")))


@pytest.mark.slow
@needs_ffmpeg
def test_a_fragment_that_claims_millions_of_samples(tmp_path, video):
    ffmpeg("-i", video, "-c copy -movflags frag_keyframe+empty_moov", tmp_path / "a.mp4")
    data = bytearray((tmp_path / "a.mp4").read_bytes())
    data[data.index(b"trun") + 8] = 1
    with pytest.raises(MediaError, match="more samples than it has bytes"):
        frames(MediaFile("a.mp4", bytes(data)))


@pytest.mark.slow
@needs_ffmpeg
def test_random_damage_raises_nothing_but_media_errors(video):
    rng = random.Random(0)
    samples = [(video.read_bytes(), frames), (video.read_bytes(), load_soundtrack)]
    samples += [(noise("JPEG"), image_payload), (noise("PNG"), load_image)]
    for original, read in [*samples, (babble(0, 0.01).wav(), load_sound)] * 12:
        data = bytearray(original)
        for _ in range(8):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            read(MediaFile("bad", bytes(data)))
        except MediaError as error:
            message = str(error)
            assert message.startswith("bad: ")


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize(
    ("limit", "read"),
    [
        ("MAX_FRAME_PIXELS", frames),
        ("MAX_CLIP_PIXELS", frames),
        ("MAX_HOURS", frames),
        ("MAX_HOURS", load_soundtrack),
        ("MAX_PACKETS", frames),
        ("MAX_DECODE_SECONDS", frames),
        ("MAX_DECODE_SECONDS", load_sound),
        ("MAX_SAMPLES", load_sound),
    ],
)
def test_video_limits(monkeypatch, video, limit, read):
    monkeypatch.setattr(files, limit, -1)
    with pytest.raises(MediaError, match=r"^a.mp4: .* the limit of"):
        read(media(video))


def test_a_huge_image_is_refused_before_it_is_decoded():
    with pytest.raises(MediaError, match=r"^a.pgm: it is past the limit"):
        load_image(MediaFile("a.pgm", b"P5 60000 60000 255 "))
