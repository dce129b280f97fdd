import struct
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from avdialog.base.errors import MediaError
from avdialog.media import mp4
from avdialog.media.excerpt import excerpt
from avdialog.media.files import MediaFile
from avdialog.media.video import sample_frames
from avdialog.media.video_track import VideoTrack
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
)

pytestmark = [pytest.mark.slow, needs_ffmpeg]

X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=10"
VP8 = "-c:v libvpx -deadline realtime -g 10"
PATTERN = "-f lavfi -i testsrc2=s=96x64:r=10:d=0.2"


def numbers(clip):
    return [frame_number(frame) for frame in clip.frames]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", H264),
        ("fragments.mp4", f"{H264} -movflags frag_keyframe+empty_moov"),
        ("late.mp4", f"{H264} -output_ts_offset 8.3"),
        ("phone.mov", f"{X265} -pix_fmt yuv420p10le -tag:v hvc1"),
        ("browser.webm", f"{VP8} -live 1"),
        ("vp9.webm", "-c:v libvpx-vp9 -deadline realtime -g 10"),
        ("late.mkv", f"{H264} -output_ts_offset 100"),
        ("h264.ts", H264),
        ("open-gop.ts", f"{X265} -pix_fmt yuv420p"),
        ("clock-wraps.ts", f"{H264} -output_ts_offset 95440"),
        ("intra-refresh.ts", f"{H264} -intra-refresh 1"),
        ("camcorder.m2ts", H264),
        ("mpeg2.mpg", "-c:v mpeg2video -bf 2 -g 10"),
        ("no-timestamps.avi", H264),
        ("bare.h264", H264),
        ("flash.flv", H264),
        ("motion-jpeg.mov", "-c:v mjpeg"),
        ("animated.gif", ""),
        ("really-ts.mp4", f"{H264} -f mpegts"),
    ],
)
def test_frames_are_the_middles_of_equal_parts(tmp_path, capfd, name, options):
    clip = sample_frames(media(numbered_video(tmp_path / name, options)), 6)
    assert numbers(clip) == [3, 10, 16, 23, 30, 36]
    assert clip.times == pytest.approx([0.3, 1.0, 1.6, 2.3, 3.0, 3.6], abs=0.002)
    assert clip.duration == pytest.approx(4, abs=0.002)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["long.mp4", "long.mkv", "long.ts"])
def test_a_long_video_is_not_decoded_in_full(tmp_path, monkeypatch, name):
    path = numbered_video(tmp_path / name, f"{H264} -x264-params open-gop=1", count=1000)
    decode, decoded = VideoTrack._decode, []
    monkeypatch.setattr(VideoTrack, "_decode", lambda *a: decoded.append(1) or decode(*a))
    assert numbers(sample_frames(media(path), 3)) == [166, 500, 833]
    assert len(decoded) < 60


@pytest.mark.parametrize("count", [1, 5])
def test_a_short_video_gives_each_frame_once(tmp_path, count):
    clip = sample_frames(media(numbered_video(tmp_path / "a.mp4", count=count)), 8)
    assert numbers(clip) == list(range(count))
    assert clip.duration == pytest.approx(count / 10)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", H264), ("a.webm", f"{VP8} -live 1")])
def test_variable_rate_is_sampled_by_time(tmp_path, name, codec):
    held = f"-vf \"select='not(between(n,11,29))'\" -vsync vfr {codec}"
    clip = sample_frames(media(numbered_video(tmp_path / name, held)), 4)
    assert numbers(clip) == [5, 10, 35]
    assert clip.times == pytest.approx([0.5, 1.0, 3.5])


def test_an_edit_list_hides_frames(tmp_path):
    ffmpeg("-ss 1.5 -i", numbered_video(tmp_path / "a.mp4"), "-c copy", tmp_path / "cut.mp4")
    clip = sample_frames(media(tmp_path / "cut.mp4"), 100)
    assert numbers(clip) == list(range(15, 40))
    assert (clip.times[0], clip.duration) == pytest.approx((0, 2.5))


@pytest.mark.parametrize(
    "codec",
    [H264, f"{X265} -pix_fmt yuv420p", "-c:v mpeg2video -bf 2 -g 10"],
    ids=lambda c: c[5:12],
)
def test_a_broadcast_that_begins_mid_gop_starts_at_its_first_whole_frame(tmp_path, codec):
    data = numbered_video(tmp_path / "a.ts", codec).read_bytes()
    clip = sample_frames(MediaFile("cut.ts", data[len(data) * 2 // 5 :]), 100)
    first = numbers(clip)[0]
    assert 10 < first <= 30
    assert numbers(clip) == list(range(first, 40))
    assert clip.times == pytest.approx(np.arange(40 - first) / 10)


def test_joined_broadcasts_change_clock_and_resolution(tmp_path):
    small = numbered_video(tmp_path / "a.ts", count=20)
    large = numbered_video(tmp_path / "b.ts", f"-s 192x128 {H264}", count=20, first=20)
    clip = sample_frames(MediaFile("ab.ts", small.read_bytes() + large.read_bytes()), 4)
    assert numbers(clip) == [5, 15, 25, 35]
    assert clip.times == pytest.approx([0.5, 1.5, 2.5, 3.5])
    assert {frame.size for frame in clip.frames} == {(192, 128)}


def test_the_default_stream_is_shown(tmp_path):
    both = (
        "-f lavfi -i color=s=96x64:r=10:d=4 -map 1 -map 0 -disposition:0 0 -disposition:1 default"
    )
    assert numbers(
        sample_frames(media(numbered_video(tmp_path / "a.mkv", f"{both} {H264}")), 1)
    ) == [20]


@pytest.fixture(scope="module")
def pattern(tmp_path_factory):
    path = tmp_path_factory.mktemp("pattern") / "pattern.mp4"
    ffmpeg(PATTERN, H264, path)
    return path


@pytest.mark.parametrize(
    "matrix",
    [
        (0, 1, -1, 0),
        (-1, 0, 0, -1),
        (0, -1, 1, 0),
        (-1, 0, 0, 1),
        (1, 0, 0, -1),
        (0, 1, 1, 0),
        (0, -1, -1, 0),
    ],
    ids=str,
)
def test_rotated_and_mirrored_video_is_upright(tmp_path, pattern, matrix):
    data = bytearray(pattern.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    (path := tmp_path / "turned.mp4").write_bytes(data)
    assert difference(sample_frames(media(path), 2).frames[0], ffmpeg_picture(path)) < 3


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("in-codec.ts", f"{H264} -aspect 3", (192, 64)),
        ("in-container.mp4", "-c copy -aspect 3", (192, 64)),
        ("in-container.mkv", "-c copy -aspect 3", (192, 64)),
        ("sound-first.webm", f"{beep(0, 0.2)} -map 1 -map 0 {VP8} -aspect 1 -live 1", (64, 64)),
        ("turned.mov", "-c copy -aspect 3 -metadata:s:v rotate=90", (64, 192)),
    ],
)
def test_pixels_are_made_square(tmp_path, pattern, name, options, size):
    ffmpeg("-i", pattern, options, tmp_path / name)
    assert sample_frames(media(tmp_path / name), 1).frames[0].size == size
    assert max(sample_frames(media(tmp_path / name), 1, 48).frames[0].size) == 48


def flat_video(path, colour, options, size=(96, 64)):
    Image.new("RGB", size, colour).save(path.with_suffix(".png"))
    ffmpeg("-i", path.with_suffix(".png"), options, path)
    return path


@pytest.mark.parametrize(
    ("matrix", "levels", "pixels", "size"),
    [
        ("bt709", "tv", "yuv420p", (96, 64)),
        ("bt709", "pc", "yuv420p", (96, 64)),
        ("smpte170m", "pc", "yuv444p", (97, 65)),
        ("bt709", "tv", "yuv420p10le", (98, 66)),
        ("bt709", "pc", "yuv420p10le", (96, 64)),
    ],
)
def test_colours_follow_the_matrix_and_range(tmp_path, matrix, levels, pixels, size):
    options = (
        f"-vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt {pixels} "
        f"-colorspace {matrix} -color_range {levels} -c:v libx264"
    )
    path = flat_video(tmp_path / "a.mp4", (40, 200, 90), options, size)
    frame = sample_frames(media(path), 1).frames[0]
    assert difference(frame, Image.new("RGB", size, (40, 200, 90))) < 2.5


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_comes_back_as_the_colour_it_was_made_from(tmp_path, transfer):
    to_hdr = (
        "-vf format=gbrp,zscale=tin=bt709:pin=bt709:min=gbr:rin=pc:"
        f"t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl=203,format=yuv420p10le -c:v libx264 "
        f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    )
    path = flat_video(tmp_path / "a.mp4", (180, 110, 60), to_hdr)
    frame = sample_frames(media(path), 1, 48).frames[0]
    assert frame.getpixel((9, 9)) == pytest.approx((180, 110, 60), abs=10)
    assert ffmpeg_picture(path).getpixel((9, 9)) != pytest.approx((180, 110, 60), abs=20)


def test_every_kind_of_source_works_from_threads(tmp_path):
    path = numbered_video(tmp_path / "a.mp4").rename(tmp_path / "concat:视频 1%d.mp4")
    files = [MediaFile("a", source) for source in (path, path.read_bytes(), path.read_bytes)] * 3
    with ThreadPoolExecutor(4) as pool:
        assert [numbers(c) for c in pool.map(sample_frames, files, [2] * 9)] == [[10, 30]] * 9


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
@pytest.mark.parametrize(
    "params", ["b-pyramid=normal", "b-pyramid=none:open-gop=1", "interlaced=1"]
)
def test_frames_that_nothing_refers_to_are_skipped_and_change_no_pixel(
    tmp_path, monkeypatch, name, params
):
    path = tmp_path / name
    source = "-f lavfi -i testsrc2=s=160x96:r=25:d=8,noise=alls=9:allf=t"
    ffmpeg(source, f"-pix_fmt yuv420p -g 100 -x264-params bframes=3:b-adapt=0:{params}", path)
    decode, decoded = VideoTrack._decode, []
    monkeypatch.setattr(VideoTrack, "_decode", lambda *a: decoded.append(1) or decode(*a))
    some = sample_frames(media(path), 23)
    assert len(decoded) < 135
    every = sample_frames(media(path), 1000)
    by_time = dict(zip(every.times, every.frames, strict=True))
    assert len(by_time) == 200
    assert [by_time[time].tobytes() for time in some.times] == [f.tobytes() for f in some.frames]


def test_the_limit_on_decoding_counts_neither_waiting_nor_encoding(tmp_path, monkeypatch):
    file = media(numbered_video(tmp_path / "v.mkv"))
    clocks = SimpleNamespace(wall=0, cpu=0)
    time = SimpleNamespace(monotonic=lambda: clocks.wall, thread_time=lambda: clocks.cpu)
    monkeypatch.setattr("avdialog.media.container.time", time)

    def slowly(clock, work):
        def call(*arguments):
            clocks.wall += 100
            clocks.cpu += 100 * (clock == "cpu")
            return work(*arguments)

        return call

    monkeypatch.setattr(VideoTrack, "_decode", slowly("wall", VideoTrack._decode))
    monkeypatch.setattr(mp4, "_planes", slowly("cpu", mp4._planes))
    assert len(sample_frames(file, 40).frames) == mp4.plain_mp4(file, sound=False).frames == 40
    assert len(sample_frames(excerpt(file, [(1, 3)]), 40).frames) == 20
    monkeypatch.setattr(VideoTrack, "_decode", slowly("cpu", VideoTrack._decode))
    with pytest.raises(MediaError, match="limit of 600 s of CPU time"):
        sample_frames(file, 40)
