from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageChops

from avdialog.synth import layout
from avdialog.synth.drawings import DRAWINGS, Drawing, disc, sprite
from avdialog.synth.images import render_frames, render_still
from avdialog.synth.rng import StableRandom
from avdialog.synth.scene import HEIGHT, STYLES, WIDTH, Backdrop, Figure, Pose, Scene, TimeSpan


@pytest.mark.parametrize("kind", DRAWINGS)
@pytest.mark.parametrize("size", [56, 140])
def test_a_drawing_reaches_every_edge_of_its_box(kind, size):
    image = sprite(kind, DRAWINGS[kind].colours[0], size)
    alpha = np.asarray(image.getchannel("A"))
    assert max(image.size) == size
    for edge in (alpha[0], alpha[-1], alpha[:, 0], alpha[:, -1]):
        assert edge.max() > 100
    assert ((alpha > 20) & (alpha < 235)).any(), "edges are not anti-aliased"


def test_an_extent_includes_the_outline():
    assert Drawing((disc(10, 20, 5, "#ffffff", 2),), ()).extent() == (4, 14, 16, 26)


@pytest.mark.parametrize("time", [0, 0.37, 1.2, 5])
def test_a_box_is_the_pixels_that_a_moving_figure_changes(time):
    poses = (Pose(0, 80, 90, 60), Pose(1, 300.5, 200, 131), Pose(2, 200, 100, 90))
    figure = Figure("bird", "blue", poses, mirrored=True)
    changed = ImageChops.difference(
        render_still(Scene(figures=(figure,)), time), render_still(Scene())
    )
    x, y, width, height = figure.box(time)
    assert changed.getbbox() == (x, y, x + width, y + height)


def test_a_figure_is_drawn_only_while_it_is_shown():
    figure = Figure(
        "bell", "red", (Pose(0, 99, 99, 80),), shown=(TimeSpan(0.2, 0.4), TimeSpan(0.7, 0.8))
    )
    empty = render_still(Scene())
    drawn = [frame != empty for frame in render_frames(Scene(figures=(figure,), duration=1))]
    assert np.flatnonzero(drawn).tolist() == [2, 3, 7]
    assert len(drawn) == 10
    assert figure.box(0.4) is None


@pytest.mark.parametrize("style", STYLES)
def test_backdrops_are_pale_and_varied(style):
    images = [Backdrop(style, variant).paint(WIDTH, HEIGHT) for variant in range(5)]
    assert all(image.convert("L").getextrema()[0] > 160 for image in images)
    assert len({image.tobytes() for image in images}) == 5


@given(st.integers(0, 2**128), st.integers(1, 12), st.floats(0, 4))
def test_arranged_figures_stay_apart_and_in_frame(seed, count, time):
    rng = StableRandom(seed)
    kinds = [rng.pick(list(DRAWINGS)) for _ in range(count)]
    figures = layout.arrange(rng, kinds, (96, 140), duration=4)
    assert [figure.kind for figure in figures] == kinds
    boxes = [figure.box(time) for figure in figures]
    assert all(0 < x < WIDTH - width and 0 < y < HEIGHT - height for x, y, width, height in boxes)
    for a, b in combinations(boxes, 2):
        across = max(a.x - b.x - b.width, b.x - a.x - a.width)
        down = max(a.y - b.y - b.height, b.y - a.y - a.height)
        assert max(across, down) >= 6


def test_too_many_figures_are_refused():
    with pytest.raises(ValueError, match="holds 12 figures of 96 px, not 13"):
        layout.arrange(StableRandom(0), ["bell"] * 13, (96, 140))
