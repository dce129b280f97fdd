import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import cache_dir
from avdialog.media import container, cutting
from avdialog.media.audio import load_sound
from avdialog.media.excerpt import excerpt, sound_excerpt
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import plain_mp4
from avdialog.media.prepared import prepared_frames, prepared_sound
from avdialog.media.sampling import Sampling
from avdialog.media.video import (
    RecordingInfo,
    load_soundtrack,
    probe,
    sample_frames,
    stream_soundtrack,
)
from support.media import (
    H264,
    beep,
    ffmpeg,
    ffmpeg_samples,
    frame_number,
    media,
    needs_ffmpeg,
    numbered_video,
    onsets,
)

pytestmark = needs_ffmpeg
slow = pytest.mark.slow

# Beeps from 0.8, 1.5 and 2.5 s, each for 0.2 s.
WAVE = "0.5*sin(2*PI*880*t)*(between(t,0.8,1)+between(t,1.5,1.7)+between(t,2.5,2.7))"
BEEPS = f"-f lavfi -i \"aevalsrc='{WAVE}':d=4:s=48000\""
VP8 = "-c:v libvpx -deadline realtime -c:a libopus"
SPARSE = "-vf \"select='not(between(n,8,12)+between(n,16,18))'\" -fps_mode vfr"
KINDS = {
    "b-frames.mp4": f"{BEEPS} {H264} -x264-params bframes=3:b-adapt=0:open-gop=1",
    "variable.mkv": f"{BEEPS} {SPARSE} {H264} -c:a pcm_s16le",
    "broadcast.ts": f"{BEEPS} {H264} -output_ts_offset 1000",
    "browser.webm": f"{BEEPS} {VP8} -live 1",
    "late-sound.mp4": f"-itsoffset 0.3 {BEEPS} {H264}",
    "late-picture.mkv": f"{BEEPS} -vf setpts=PTS+0.3/TB -fps_mode vfr {H264} -c:a aac",
    "untimed.avi": f"{BEEPS} {H264} -c:a pcm_s16le",
}


def numbers(file):
    return [frame_number(frame) for frame in sample_frames(file, 1000).frames]


def sampled(file):
    """The frames that a model is given, which are not taken from an encoded excerpt."""
    return [frame_number(frame) for frame in prepared_frames(file, Sampling(1000)).frames]


def uploaded(file, folder):
    """The frames' numbers and the samples that a server which ignores edit lists would find."""
    path = folder / "uploaded.mp4"
    path.write_bytes(plain_mp4(file, sound=True).data)
    raw = ffmpeg("-ignore_editlist 1 -i", path, "-fps_mode passthrough -f rawvideo -pix_fmt gray -")
    frames = np.frombuffer(raw, np.uint8).reshape(-1, 64, 96)
    sound = np.frombuffer(ffmpeg("-ignore_editlist 1 -i", path, "-vn -f f32le -"), "<f4")
    return [frame_number(Image.fromarray(frame)) for frame in frames], sound


def loud_seconds(samples, rate=48_000):
    return (np.abs(samples) > 0.15).sum() / rate


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return media(numbered_video(tmp_path_factory.mktemp("talk") / "talk.mp4", f"{BEEPS} {H264}"))


@pytest.fixture
def encodings(monkeypatch):
    made, encode = [], cutting.encode_video
    monkeypatch.setattr(cutting, "encode_video", lambda *given: made.append(1) or encode(*given))
    return made


@slow
@pytest.mark.parametrize("name", KINDS)
def test_markers_on_either_side_of_a_span_reach_no_model(tmp_path, name):
    file = media(numbered_video(tmp_path / name, KINDS[name]))
    clip, sound = sample_frames(file, 1000), load_soundtrack(file)
    # From the sample after the first beep, to the first loud sample of the third.
    loud = np.flatnonzero(np.abs(sound.samples[0]) > 0.02) / sound.rate
    first, second, third = onsets(sound)
    start, end = loud[loud < first + 0.4][-1] + 1 / sound.rate, loud[loud > third - 0.3][0]
    timed = list(zip(clip.times, map(frame_number, clip.frames), strict=True))
    wanted = [[n for t, n in timed if t <= start][-1], *(n for t, n in timed if start < t < end)]

    cut = excerpt(file, [(start, end)])
    exact = sound.samples[:, round(start * sound.rate) : round(end * sound.rate)]
    direct = prepared_frames(cut, Sampling(1000))
    assert list(map(frame_number, direct.frames)) == wanted
    assert direct.duration == pytest.approx(end - start, abs=1e-5)
    np.testing.assert_allclose(prepared_sound(cut, soundtrack=True).samples, exact, atol=1e-6)
    assert not (cache_dir() / "excerpts").exists()
    assert list(dict.fromkeys(numbers(cut))) == wanted
    assert sample_frames(cut, 1).duration == pytest.approx(end - start, abs=0.002)
    heard = load_soundtrack(cut)
    assert onsets(heard) == pytest.approx([second - start], abs=0.002)
    frames, samples = uploaded(cut, tmp_path)
    assert list(dict.fromkeys(frames)) == wanted
    assert np.ptp(np.flatnonzero(np.abs(samples) > 0.1)) / 48_000 < 0.22

    np.testing.assert_allclose(
        load_sound(sound_excerpt(file, start, end)).samples, exact, atol=1e-4
    )
    streamed = np.concatenate(list(stream_soundtrack(file, sound.rate)))
    np.testing.assert_array_equal(streamed, sound.samples[0])
    assert probe(file).duration == pytest.approx(max(clip.duration, sound.duration), abs=0.06)


@slow
@pytest.mark.parametrize(
    ("spans", "wanted"),
    [
        ([(0, 2)], range(20)),
        ([(0, 2.001)], range(21)),
        ([(1.099, 2.02)], range(10, 21)),
        ([(1.1, 1.3), (1.2, 1.4), (3, 3.3)], [11, 12, 13, 30, 31, 32]),
        ([(1.52, 1.53)], [15]),
        ([(3.5, 4.2)], [35, 36, 37, 38, 39, 39, 39]),
    ],
)
def test_a_frame_belongs_to_the_spans_in_which_it_is_on_screen(talk, spans, wanted):
    assert numbers(excerpt(talk, spans)) == list(wanted)
    assert sampled(excerpt(talk, spans)) == sorted(set(wanted))


@slow
def test_an_excerpt_of_an_excerpt_is_cut_from_the_source_and_stays_inside(talk, encodings):
    inner = excerpt(talk, [(0.5, 1.5)], max_side=48)
    outer = excerpt(MediaFile("lazy.mp4", lambda: inner), [(0, 0.2), (0.7, 1)])
    assert sampled(outer) == [5, 6, 12, 13, 14]
    assert prepared_frames(outer, Sampling(1)).size == (48, 32)
    assert prepared_sound(sound_excerpt(inner, 0.2, 1)).duration == 0.8
    assert not encodings
    # Past the inner cut lie frame 15 and the second beep.
    beyond = excerpt(inner, [(0.6, 1.2)])
    assert sampled(beyond) == [11, 12, 13, 14]
    assert not onsets(prepared_sound(beyond, soundtrack=True))
    with pytest.raises(MediaError, match="passes its end at 1 s"):
        sampled(excerpt(inner, [(0, 2)]))


@slow
def test_a_damaged_excerpt_is_encoded_again(talk, encodings):
    whole = excerpt(talk, [(1, 2)]).read()
    (path,) = (cache_dir() / "excerpts").glob("*.mp4")
    path.write_bytes(whole[:900] + bytes(50) + whole[950:])
    assert (excerpt(talk, [(1, 2)]).read(), len(encodings)) == (whole, 2)


@slow
def test_joined_spans_stay_in_sync(talk):
    cut = excerpt(talk, [(0.5, 1.2), (2.2, 3)], max_side=48)
    assert onsets(load_soundtrack(cut)) == pytest.approx([0.3, 1.0], abs=0.002)
    assert numbers(cut)[10] == 25
    assert probe(cut) == RecordingInfo(1.5, True, True, 48, 32)


@slow
def test_a_phone_video_is_cut_upright(tmp_path, talk):
    ffmpeg("-i", talk.source, "-c copy -metadata:s:v rotate=90", tmp_path / "phone.mov")
    file = media(tmp_path / "phone.mov")
    assert probe(file) == RecordingInfo(4, True, True, 64, 96)
    cut = excerpt(file, [(1.8, 2.45)])
    frames = [f.transpose(Image.Transpose.ROTATE_270) for f in sample_frames(cut, 99).frames]
    assert list(map(frame_number, frames)) == list(range(18, 25))
    assert not onsets(load_soundtrack(cut))


@slow
def test_a_clip_that_ends_by_the_cut_is_not_encoded_again(tmp_path, talk, encodings):
    assert excerpt(talk, [(0, 4)]).read() == talk.read()
    assert excerpt(MediaFile("t.mp4", talk.read), [(0, 3.95)]).read() == talk.read()
    assert not encodings
    # Cut in the middle of a beep, so that its padding is not silent.
    clip = MediaFile("clip.mp4", excerpt(talk, [(1, 2.6)]).read())
    assert excerpt(clip, [(0, 1.6)]).read() == clip.read()
    assert len(encodings) == 1
    assert load_sound(sound_excerpt(clip, 0, 1.49)).duration == 1.49
    assert len(onsets(load_soundtrack(excerpt(clip, [(0, 1.49)])))) == 1
    assert probe(excerpt(talk, [(0, 4)], max_side=48)).width == 48


def hide_the_end(path, track):
    """Shorten a track's edit list to 2 s, as an editor that does not re-encode would."""
    data = bytearray(path.read_bytes())
    at = data.index(b"elst") if track == 0 else data.rindex(b"elst")
    data[at + 12 : at + 16] = (2000).to_bytes(4, "big")
    path.write_bytes(data)


@slow
@pytest.mark.parametrize(
    ("options", "count", "hidden"),
    [
        (f"{beep(2.003, 2.015)} {H264}", 20, None),
        (f"{beep(2.5)} {H264}", 20, 1),
        (f"{beep(2.003, 2.015)} {H264}", 20, 1),
        (f"{beep(9, 2)} {H264}", 40, 0),
        (f"{beep(9, 2)} {beep(2.5)} -map 0 -map 1 -map 2 {H264}", 20, None),
    ],
    ids=["padding", "hidden sound", "hidden padding", "hidden frames", "second track"],
)
def test_what_a_player_would_not_show_is_cut_too(tmp_path, options, count, hidden):
    path = numbered_video(tmp_path / "v.mp4", options, count=count)
    if hidden is not None:
        hide_the_end(path, hidden)
    cut = excerpt(media(path), [(0, 2)])
    assert cut.read() != path.read_bytes()
    frames, samples = uploaded(cut, tmp_path)
    assert frames == sampled(cut) == list(range(20))
    assert not loud_seconds(prepared_sound(cut, soundtrack=True).samples)
    assert not loud_seconds(samples)


@slow
def test_an_excerpt_is_made_once_and_old_ones_make_room(tmp_path, talk, encodings, monkeypatch):
    copy = MediaFile("copy.mp4", talk.read())
    with ThreadPoolExecutor(6) as pool:
        made = set(pool.map(lambda file: excerpt(file, [(1, 2)]).read(), [talk, copy] * 3))
    assert len(made) == len(encodings) == 1
    (first,) = (cache_dir() / "excerpts").glob("*.mp4")
    program = (
        "import pickle, sys; pickle.load(sys.stdin.buffer).read(); exit('torch' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(excerpt(copy, [(1, 2)])), check=True
    )

    monkeypatch.setenv("AVDIALOG_MEDIA_CACHE_SIZE", str(first.stat().st_size))
    os.utime(first, (0, 0))
    excerpt(talk, [(2, 3)]).read()
    assert not first.exists()
    assert {excerpt(talk, [(1, 2)]).read()} == made

    (tmp_path / "file").touch()
    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match="cannot write"):
        numbers(excerpt(talk, [(1, 2)]))


@slow
@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "aac"), ("mkv", "libopus")])
def test_a_long_video_is_sought_and_streamed(tmp_path, monkeypatch, suffix, codec):
    options = f"{beep(140, 150, 8000)} {H264} -c:a {codec} -b:a 12k -compression_level 0"
    file = media(numbered_video(tmp_path / f"long.{suffix}", options, count=1500))
    whole = load_soundtrack(file)
    read, take = [], container.Packets.__next__
    with monkeypatch.context() as patch:
        patch.setattr(container.Packets, "__next__", lambda self: read.append(1) or take(self))
        assert probe(file).duration == 150
        cut = excerpt(file, [(139.5, 141)]).in_memory()
    assert len(read) < 1400  # A pass over the picture alone reads 1,500.
    assert numbers(cut) == list(range(1395, 1410))
    found = onsets(load_sound(sound_excerpt(file, 139.5, 141)))
    assert found == pytest.approx([onsets(whole)[0] - 139.5], abs=1e-4)

    expected, at = whole.resampled(16_000).samples[0], 0
    tracemalloc.start()
    for piece in stream_soundtrack(file, 16_000):
        assert np.abs(piece - expected[at : at + len(piece)]).max() < 1e-5
        at += len(piece)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert at == len(expected)
    assert peak < 60 * 4 * whole.rate + 4e6


@slow
def test_a_file_past_a_models_limit_can_be_probed_and_streamed(tmp_path, talk):
    path = tmp_path / "large.mp4"
    path.write_bytes(talk.read() + b"\0\0\0\0free")
    os.truncate(path, 3 * 1024**3)
    with pytest.raises(MediaError, match="limit of 2 GiB"):
        sample_frames(media(path), 1)
    assert probe(media(path)).duration == 4
    assert sum(map(len, stream_soundtrack(media(path), 8000))) == pytest.approx(32_000, abs=200)
    os.truncate(path, 65 * 1024**3)
    with pytest.raises(MediaError, match="limit of 64 GiB"):
        probe(media(path))


@slow
def test_missing_streams_and_spans_past_the_end_are_named(tmp_path, talk):
    for cut in (excerpt(talk, [(0, 5)]), excerpt(talk, [(4, 4.1)]), sound_excerpt(talk, 3, 9)):
        with pytest.raises(MediaError, match=r"^talk\.mp4: the span .* passes its end at 4 s"):
            cut.read()
        with pytest.raises(MediaError, match=r"^talk\.mp4: the span .* passes its end at 4 s"):
            prepared_sound(cut)
    mute = media(numbered_video(tmp_path / "mute.mp4"))
    assert load_soundtrack(excerpt(mute, [(1, 2)])) is None
    assert prepared_sound(excerpt(mute, [(1, 2)]), soundtrack=True) is None
    with pytest.raises(MediaError, match=r"^mute\.mp4: it has no audio stream"):
        next(stream_soundtrack(mute, 16_000))
    ffmpeg(beep(), tmp_path / "a.wav")
    assert probe(media(tmp_path / "a.wav")) == RecordingInfo(4, False, True, 0, 0)
    heard = load_sound(sound_excerpt(media(tmp_path / "a.wav"), 2, 3)).samples
    np.testing.assert_array_equal(heard, ffmpeg_samples(tmp_path / "a.wav", 1)[:, 96_000:144_000])
    with pytest.raises(MediaError, match=r"^a\.wav: it has no video stream"):
        excerpt(media(tmp_path / "a.wav"), [(0, 4)]).read()


def test_making_an_excerpt_opens_nothing(tmp_path):
    cut = excerpt(media(tmp_path / "absent.webm"), [(0, 12.5)])
    assert cut.name == "absent.webm@0.0-12.5.mp4"
    with pytest.raises(MediaError, match=r"^absent\.webm: no such file"):
        cut.read()


@pytest.mark.parametrize(
    "spans", [[], [(2, 2)], [(-1, 2)], [(0, np.nan)], [(0, np.inf)], [(3, 4), (1, 2)]]
)
def test_impossible_spans_are_refused_at_once(spans):
    with pytest.raises(MediaError, match=r"^v\.mp4: "):
        excerpt(MediaFile("v.mp4", b""), spans)
