import numpy as np
import pytest

from avdialog.base.errors import MediaError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.prepared import has_sound
from avdialog.media.video import load_soundtrack, sample_frames
from support.media import (
    H264,
    beep,
    ffmpeg,
    frame_number,
    media,
    needs_ffmpeg,
    numbered_video,
    onsets,
)

pytestmark = [pytest.mark.slow, needs_ffmpeg]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", f"{beep()} {H264}"),
        ("a.ts", f"{beep()} {H264} -c:a aac"),
        ("wraps.ts", f"{beep()} {H264} -c:a ac3 -output_ts_offset 95441"),
        ("a.webm", f"{beep()} -c:v libvpx -deadline realtime -c:a libopus -live 1"),
        ("late-sound.mp4", f"-itsoffset 1 {beep(1, 3)} {H264}"),
        ("early-sound.mkv", f"-itsoffset -1 {beep(3, 5)} {H264} -c:a flac -copyts"),
        ("gap.mkv", f"{beep()} {H264} -af \"aselect='not(between(t,0.5,1.5))'\" -c:a pcm_s16le"),
    ],
)
def test_a_beep_stays_with_its_frame(tmp_path, name, options):
    file = media(numbered_video(tmp_path / name, options))
    assert has_sound(file)
    sound = load_soundtrack(file)
    assert onsets(sound) == pytest.approx([2], abs=0.03)
    assert sound.duration == pytest.approx(4, abs=0.06)


def test_cut_and_joined_broadcasts_stay_in_sync(tmp_path):
    first = numbered_video(tmp_path / "a.ts", f"{beep(3, 3.5)} {H264} -c:a aac").read_bytes()
    stereo = f"{beep(rate=44_100)} {H264} -c:a aac -ac 2"
    second = numbered_video(tmp_path / "b.ts", stereo, first=40).read_bytes()
    file = MediaFile("ab.ts", first[len(first) // 5 :] + second)
    clip, sound = sample_frames(file, 100), load_soundtrack(file)
    time_of = dict(zip(map(frame_number, clip.frames), clip.times, strict=True))
    assert 0 not in time_of
    assert onsets(sound) == pytest.approx([time_of[30], time_of[60]], abs=0.03)
    assert (len(sound.samples), sound.rate) == (2, 48_000)


def test_sound_before_the_picture_is_not_dropped_unnoticed(tmp_path, caplog):
    options = f"-itsoffset -1 -f lavfi -i sine=d=5 {H264} -c:a flac -copyts"
    file = media(numbered_video(tmp_path / "a.mkv", options))
    assert load_soundtrack(file).duration == pytest.approx(4, abs=0.01)
    assert "a.mkv: 1.0 s of sound before the first frame" in caplog.text
    assert load_sound(file).duration == pytest.approx(5, abs=0.01)


def test_the_default_audio_stream_is_heard(tmp_path):
    both = f"{beep(1)} {beep(3)} -map 0 -map 1 -map 2 -disposition:a:0 0 -disposition:a:1 default"
    file = media(numbered_video(tmp_path / "a.mp4", f"{both} {H264}"))
    assert onsets(load_soundtrack(file)) == pytest.approx([3], abs=0.03)


def test_a_video_without_sound(tmp_path):
    file = media(numbered_video(tmp_path / "a.mp4"))
    assert not has_sound(file)
    assert load_soundtrack(file) is None
    with pytest.raises(MediaError, match=r"^a.mp4: it has no audio stream"):
        load_sound(file)


@pytest.mark.parametrize("name", ["song.mp3", "song.m4a", "song.flac"])
def test_cover_art_is_not_a_video(tmp_path, name):
    cover = "-f lavfi -i color=s=32x32:d=0.04 -map 0 -map 1 -c:v png -disposition:v attached_pic"
    ffmpeg(beep(0.5, 1), cover, tmp_path / name)
    file = media(tmp_path / name)
    assert np.array_equal(load_soundtrack(file).samples, load_sound(file).samples)
    assert onsets(load_sound(file)) == pytest.approx([0.5], abs=0.01)
    with pytest.raises(MediaError, match="no video stream"):
        sample_frames(file, 1)
