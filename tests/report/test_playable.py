"""Telling from a header which recordings browsers cannot play whole."""

import random

import pytest

from avdialog.base.errors import UnavailableError
from avdialog.media.files import MediaFile
from avdialog.reports.html.media import CopiedMediaStore
from avdialog.reports.html.playable import unplayed_codecs
from support.media import H264, beep, ffmpeg, media, needs_ffmpeg, numbered_video

pytestmark = needs_ffmpeg


def clip(path, options):
    return numbered_video(path, f"{beep(0, 0.3)} {options}", count=3)


@pytest.mark.parametrize(
    ("name", "options", "unplayed"),
    [
        ("a.mp4", f"{H264} -c:a aac", []),
        ("a.mov", f"{H264} -c:a aac", []),
        ("a.webm", "-c:v libvpx -c:a libopus", []),
        ("a.mp4", "-c:v mpeg4 -c:a ac3", ["MPEG-4 Part 2", "AC-3"]),
        ("a.mkv", "-c:v mpeg4 -c:a eac3", ["MPEG-4 Part 2", "E-AC-3"]),
        ("a.mp4", f"{H264} -c:a mp2", ["MP4 sound other than AAC"]),
        ("a.mp4", "-c:v libx264 -pix_fmt yuv444p", ["H.264 beyond 8-bit 4:2:0"]),
        ("a.mkv", "-c:v libx264 -pix_fmt yuv444p -c:a aac", ["H.264 beyond 8-bit 4:2:0"]),
        ("a.mp4", "-c:v mpeg4 -f avi", ["AVI"]),
    ],
)
def test_codecs_are_named_and_a_damaged_header_raises_nothing(tmp_path, name, options, unplayed):
    data = clip(tmp_path / name, options).read_bytes()
    assert unplayed_codecs(MediaFile(name, data)) == unplayed
    rng = random.Random(0)
    for _ in range(30):
        damaged = bytearray(data[: rng.choice([len(data), rng.randrange(1, len(data))])])
        for _ in range(20):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 255])
        assert all(
            isinstance(each, str) for each in unplayed_codecs(MediaFile(name, bytes(damaged)))
        )


@pytest.mark.slow
def test_sound_alone_is_converted_too(tmp_path):
    ffmpeg(beep(0, 0.3), "-c:a alac", tmp_path / "a.m4a")
    added = CopiedMediaStore(tmp_path / "page.html").add("audio", media(tmp_path / "a.m4a"))
    assert ((tmp_path / added["url"]).read_bytes()[:4], "alac" in added["note"]) == (b"RIFF", True)


def test_without_a_decoder_the_file_is_kept_with_a_warning(tmp_path, monkeypatch):
    def absent():
        raise UnavailableError("there is no torchcodec.", "install it.")

    monkeypatch.setattr("avdialog.media.container.check_decoder", absent)
    path = clip(tmp_path / "a.mp4", f"{H264} -c:a ac3")
    added = CopiedMediaStore(tmp_path / "page.html").add("video", media(path))
    assert (tmp_path / added["url"]).read_bytes() == path.read_bytes()
    assert ("AC-3" in added["warning"], "no torchcodec" in added["warning"]) == (True, True)
