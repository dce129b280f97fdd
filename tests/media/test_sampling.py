"""Frames by rate, and the pieces of sound between them."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.media.excerpt import excerpt
from avdialog.media.sampling import MIN_PIECE_SECONDS, frame_grid, split_sound
from avdialog.media.sound import Sound
from avdialog.media.video import sample_frames
from support.media import H264, frame_number, media, needs_ffmpeg, numbered_video

RATE = 1000
DURATIONS = st.floats(0.001, 200)
GRIDS = {
    "duration": DURATIONS,
    "cap": st.integers(1, 200),
    "fps": st.none() | st.floats(0.01, 10),
}


@given(**GRIDS, interleaved=st.booleans())
def test_a_grid_is_even_within_its_cap_and_reaches_the_end(duration, cap, fps, interleaved):
    grid = frame_grid(duration, cap, fps, interleaved=interleaved)
    step = 1 / grid.rate
    assert 1 <= len(grid.times) <= cap
    assert [b - a for a, b in pairwise(grid.times)] == pytest.approx(
        [step] * (len(grid.times) - 1), abs=1e-5
    )
    assert 0 <= grid.times[0] < step
    assert 0 < duration - grid.times[-1] <= step + MIN_PIECE_SECONDS + 1e-3
    assert grid.capped == (fps is not None and grid.rate != fps)


@given(**GRIDS, seconds=DURATIONS)
def test_the_pieces_join_to_the_sound_whatever_its_length(duration, cap, fps, seconds):
    sound = Sound(np.arange(round(seconds * RATE), dtype=np.float32)[None], RATE)
    times = frame_grid(duration, cap, fps, interleaved=True).times
    pieces = split_sound(sound, times)
    assert np.array_equal(np.hstack([piece.samples for piece in pieces]), sound.samples)
    starts = [piece.samples[0, 0] / RATE for piece in pieces]
    assert starts == pytest.approx(times[: len(pieces)], abs=1 / RATE)
    shortest = min(piece.duration for piece in pieces)
    assert shortest >= min(MIN_PIECE_SECONDS, sound.duration) - 1.5 / RATE


@pytest.mark.parametrize(("duration", "count"), [(64, 64), (64.04, 64), (63.2, 64), (0.04, 1)])
def test_a_last_frame_or_two_do_not_reach_the_cap(duration, count):
    grid = frame_grid(duration, 64, 1)
    assert (len(grid.times), grid.capped) == (count, False)


@pytest.mark.slow
@needs_ffmpeg
class TestFrames:
    """Each frame spells its number, and there are ten a second."""

    @pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
    @pytest.mark.parametrize(
        ("cap", "options", "numbers"),
        [
            (99, {"fps": 2}, [0, 5, 10, 15, 20, 25, 30, 35]),
            (99, {"fps": 0.3}, [0, 33]),
            (4, {"fps": 2}, [5, 15, 25, 35]),
            (1, {"fps": 2}, [20]),
            (4, {"fps": 2, "interleaved": True}, [0, 10, 20, 30]),
            (2, {"interleaved": True}, [0, 20]),
        ],
    )
    def test_each_is_the_one_on_screen_at_its_time(self, tmp_path, suffix, cap, options, numbers):
        clip = sample_frames(media(numbered_video(tmp_path / f"v.{suffix}")), cap, **options)
        assert list(map(frame_number, clip.frames)) == numbers
        assert [int(10 * time + 0.01) for time in clip.times] == numbers

    def test_a_held_frame_is_repeated(self, tmp_path):
        held = f"-vf \"select='eq(n,0)+gte(n,30)'\" -fps_mode vfr {H264}"
        clip = sample_frames(media(numbered_video(tmp_path / "v.mkv", held)), 99, fps=1)
        assert (list(map(frame_number, clip.frames)), clip.times) == ([0, 0, 0, 30], (0, 1, 2, 3))

    def test_a_video_of_one_frame_gives_it(self, tmp_path):
        file = media(numbered_video(tmp_path / "v.mp4", count=1, first=7))
        assert list(map(frame_number, sample_frames(file, 99, fps=0.5).frames)) == [7]

    def test_an_excerpt_is_sampled_on_its_own_clock_up_to_its_cut(self, tmp_path):
        part = excerpt(media(numbered_video(tmp_path / "v.mp4")), [(1, 2.5)])
        assert list(map(frame_number, sample_frames(part, 99, fps=2).frames)) == [10, 15, 20]
        assert frame_number(sample_frames(part, 99, fps=60).frames[-1]) == 24
