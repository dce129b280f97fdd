import json
import subprocess

import pytest
from PIL import Image

from avdialog.base.errors import MediaError
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import plain_mp4
from avdialog.media.sound import SoundFormat
from avdialog.media.video import load_soundtrack, sample_frames
from support.media import (
    H264,
    beep,
    difference,
    ffmpeg,
    ffmpeg_picture,
    frame_number,
    media,
    needs_ffmpeg,
    numbered_video,
    onsets,
)

pytestmark = [pytest.mark.slow, needs_ffmpeg]

SOUNDING = f"{beep(2)} {H264}"


def converted(path, **options):
    made = plain_mp4(media(path), **options)
    output = path.with_name("sent.mp4")
    output.write_bytes(made.data)
    return made, output


def streams(path):
    command = ["ffprobe", "-v", "error", "-show_streams", "-of", "json", path]
    return json.loads(subprocess.check_output(command))["streams"]


def codecs(path):
    return [stream["codec_name"] for stream in streams(path)]


def packets(path, stream):
    """Their times, sizes and checksums."""
    lines = ffmpeg("-i", path, f"-map 0:{stream} -c copy -f framecrc -").splitlines()
    return [line for line in lines if not line.startswith(b"#")]


@pytest.mark.parametrize(("options", "heard"), [(SOUNDING, 4), (H264, 0)])
def test_a_plain_file_goes_untouched(tmp_path, options, heard):
    path = numbered_video(tmp_path / "v.mp4", options)
    made = plain_mp4(media(path), sound=True, max_side=96)
    assert made.data == path.read_bytes()
    assert (made.frames, made.duration) == (40, pytest.approx(4))
    assert made.sound_duration == pytest.approx(heard, abs=0.05)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.mp4", SOUNDING),
        ("v.mp4", f"{SOUNDING} -movflags +faststart"),
        ("v.mp4", f"{beep(2)} -map 1:a -map 0:v {H264}"),
        ("v.mov", f"{SOUNDING} -c:a pcm_s16le -timecode 01:00:00:00"),
    ],
)
def test_sound_is_removed_without_encoding_the_picture_again(tmp_path, name, options):
    path = numbered_video(tmp_path / name, options)
    made, output = converted(path, sound=False)
    assert (codecs(output), made.sound_duration) == (["h264"], 0)
    assert packets(output, "v") == packets(path, "v")
    payload = sum(int(line.split(b",")[4]) for line in packets(path, "v"))
    assert len(made.data.partition(b"mdat")[2]) == payload


def test_of_several_streams_the_players_choice_is_copied(tmp_path):
    choice = "-map 0:v -map 1:a -map 2:a -disposition:a:0 0 -disposition:a:1 default"
    path = numbered_video(tmp_path / "v.mp4", f"{beep(1)} {beep(3)} {choice} {H264}")
    _, output = converted(path, sound=True)
    assert codecs(output) == ["h264", "aac"]
    assert (packets(output, "v"), packets(output, "a")) == (
        packets(path, "v"),
        packets(path, "a:1"),
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.ts", SOUNDING),
        ("v.webm", f"{beep(2)} -c:v libvpx -deadline realtime"),
        ("v.mp4", f"{SOUNDING} -movflags frag_keyframe+delay_moov"),
        ("v.mp4", f"{SOUNDING} -vf scale=95:63,setsar=1 -pix_fmt yuv444p"),
        ("v.mp4", f"-itsoffset 1 {beep(1, 3)} {H264}"),
        ("v.mp4", f"{SOUNDING} -vf \"select='not(between(n,11,28))'\" -fps_mode vfr"),
    ],
)
@pytest.mark.parametrize("sound", [True, False])
def test_other_files_become_plain_and_keep_their_timing(tmp_path, name, options, sound):
    made, output = converted(numbered_video(tmp_path / name, options), sound=sound)
    assert codecs(output) == (["h264", "aac"] if sound else ["h264"])
    assert (streams(output)[0]["pix_fmt"], made.frames) == ("yuv420p", 40)
    assert [frame_number(ffmpeg_picture(output, number)) for number in (10, 30)] == [10, 30]
    if sound:
        assert onsets(load_soundtrack(media(output))) == pytest.approx([2], abs=0.04)
        assert float(streams(output)[1]["start_time"]) == pytest.approx(0, abs=0.03)
    assert plain_mp4(media(output), sound=sound).data == made.data


def test_rotation_is_applied_to_the_pixels(tmp_path):
    data = numbered_video(tmp_path / "v.mp4").read_bytes()
    one, at = (1 << 16).to_bytes(4, "big"), data.index(b"tkhd") + 44
    turned = bytes(4) + one + bytes(4) + b"\xff\xff\0\0" + bytes(4)
    (tmp_path / "v.mp4").write_bytes(data[:at] + turned + data[at + 20 :])
    _, output = converted(tmp_path / "v.mp4", sound=True)
    assert (streams(output)[0]["width"], streams(output)[0].get("side_data_list")) == (64, None)
    assert frame_number(ffmpeg_picture(output, 21).transpose(Image.Transpose.ROTATE_90)) == 21


def test_hdr_is_mapped_as_sampled_frames_are(tmp_path):
    tags = "setparams=color_primaries=bt2020:color_trc=arib-std-b67:colorspace=bt2020nc"
    path = tmp_path / "v.mp4"
    ffmpeg(f"-f lavfi -i color=0x806040:s=96x64:r=10:d=0.3 -vf {tags} {H264}", path)
    _, output = converted(path, sound=True)
    assert streams(output)[0].get("color_transfer") != "arib-std-b67"
    assert difference(ffmpeg_picture(output), sample_frames(media(path), 1).frames[0]) < 4


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    ffmpeg("-ss 1.5 -i", numbered_video(tmp_path / "whole.mp4"), "-c copy", tmp_path / "v.mp4")
    _, output = converted(tmp_path / "v.mp4", sound=True)
    assert (streams(output)[0]["nb_frames"], frame_number(ffmpeg_picture(output))) == ("25", 15)


def test_size_and_sound_follow_what_is_asked(tmp_path):
    path = numbered_video(tmp_path / "v.mp4", SOUNDING)
    assert streams(converted(path, sound=True, max_side=48)[1])[0]["width"] == 48
    _, output = converted(path, sound=True, reshape=lambda sound: sound.resampled(16_000))
    assert streams(output)[1]["sample_rate"] == "16000"


@pytest.mark.parametrize(("name", "sound"), [("v.mp4", True), ("v.mp4", False), ("v.ts", True)])
def test_a_file_past_the_limit_fails_by_name(tmp_path, monkeypatch, name, sound):
    monkeypatch.setattr("avdialog.media.mp4_tracks.MAX_BYTES", 1000)
    with pytest.raises(MediaError, match=rf"^{name}: at [\d,]+ bytes it is past the limit"):
        plain_mp4(media(numbered_video(tmp_path / name, SOUNDING)), sound=sound)


def test_a_playlist_is_not_followed(tmp_path):
    script = f"ffconcat version 1.0\nfile '{numbered_video(tmp_path / 'other.mp4')}'\n"
    with pytest.raises(MediaError, match="playlist"):
        plain_mp4(MediaFile("v.mp4", script.encode()), sound=True)


@pytest.mark.parametrize(
    ("name", "options", "reshape"),
    [
        ("v.mp4", f"{beep()} {H264}", SoundFormat(True, 16_000).apply),
        ("v.mp4", f"{beep()} {H264} -movie_timescale 1000000000", SoundFormat(rate=8000).apply),
        ("v.mp4", f"-itsoffset 0.3 {beep(1.7, 3.7)} {H264}", None),
        ("v.mp4", f"{beep()} {H264} -c:a libopus", None),
        ("v.mov", f"{beep()} {H264} -c:a pcm_s16le", None),
    ],
    ids=["resampled", "fine clock", "late", "opus", "quicktime"],
)
def test_where_only_the_sound_changes_the_picture_is_copied(tmp_path, name, options, reshape):
    source, sent = numbered_video(tmp_path / name, options), tmp_path / "sent.mp4"
    sent.write_bytes(plain_mp4(media(source), sound=True, reshape=reshape).data)
    packets = [ffmpeg("-i", path, "-an -c copy -f h264 -") for path in (source, sent)]
    assert packets[0] == packets[1]
    assert onsets(load_soundtrack(media(sent))) == pytest.approx([2], abs=0.03)
    clip = sample_frames(media(sent), 99)
    assert (list(map(frame_number, clip.frames)), clip.duration) == (list(range(40)), 4)
    assert plain_mp4(media(sent), sound=True).data == sent.read_bytes()
    shown = "ffprobe -v error -of csv=p=0 -show_entries stream=id,codec_name:format=duration"
    *streams, seconds = subprocess.check_output([*shown.split(), sent], text=True).split()
    assert (streams, round(float(seconds))) == (["h264,0x1", "aac,0x2"], 4)
