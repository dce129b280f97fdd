from itertools import combinations

import pytest

from avdialog.synth import layout as motion
from avdialog.synth.drawings import SOURCES
from avdialog.synth.rng import StableRandom
from avdialog.synth.scene import HEIGHT, WIDTH

TIMES = [n / 3 for n in range(10)]
LAYOUTS = {
    "row": lambda rng: motion.in_a_row(rng, rng.sample(SOURCES, 3), (96, 128)),
    "headings": lambda rng: motion.moving_straight(rng, rng.sample(SOURCES, 4), 3),
    "four circling": lambda rng: motion.moving_in_circle(
        rng, rng.sample(SOURCES, 4), (92, 112), TIMES
    ),
    "five circling": lambda rng: motion.moving_in_circle(
        rng, rng.sample(SOURCES, 5), (68, 96), TIMES
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_figures_stay_apart_and_in_the_frame(layout):
    for figures in (LAYOUTS[layout](StableRandom(seed)) for seed in range(40)):
        for boxes in ([figure.box(time) for figure in figures] for time in TIMES):
            assert all(0 < x < WIDTH - w and 0 < y < HEIGHT - h for x, y, w, h in boxes)
            for a, b in combinations(boxes, 2):
                across = max(a.x - b.x - b.width, b.x - a.x - a.width)
                assert max(across, a.y - b.y - b.height, b.y - a.y - a.height) > 0


def test_a_crowded_circuit_is_refused():
    with pytest.raises(ValueError, match="6 figures of 112 px"):
        motion.moving_in_circle(StableRandom(0), SOURCES[:6], (92, 112), TIMES)
