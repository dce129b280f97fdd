"""Drawings that `dive_open`'s scenes are pasted from, in pixels relative to each one's position."""

from avdialog.benchmarks.dive.suite.script import HEIGHT, WIDTH
from avdialog.synth.drawings import COLOURS, INK, Point, Shape, area, disc, line, oval, rod, slab

Shapes = tuple[Shape, ...]

_WHITE, _STEEL, _GREY, _SKIN = "#ffffff", "#c4c8ce", "#70747a", "#e9c4a4"


def cell(number: int) -> Point:
    """Return the centre of one of six cells, in two rows."""
    row, column = divmod(number, 3)
    return WIDTH * (column + 0.5) / 3, HEIGHT * (row + 0.5) / 2


def _stroke(width: float, paint: str, *points: Point) -> Shape:
    return Shape(points, None, width, paint)


# Blocks

BLOCK = 32
_PLACES = 8


def block(colour: str) -> Shapes:
    return (slab((-BLOCK / 2, -BLOCK / 2, BLOCK / 2, BLOCK / 2), 3, COLOURS[colour], 1.5),)


def hand(holding: str | None) -> Shapes:
    """Draw a hand from above, centred on the block that it holds or has let go."""
    return (
        slab((-11, -HEIGHT, 11, -40), 0, _SKIN, 2),
        slab((-15, -HEIGHT, 15, -62), 0, _GREY, 2),
        *(block(holding) if holding else ()),
        *rod("M-12 -34 L-22 -20 L-20 -4", 4, _SKIN),
        *rod("M13 -34 L22 -20 L20 0", 4, _SKIN),
        *(shape for x in (-4, 4, 12) for shape in rod(f"M{x} -32 L{x} -16", 4, _SKIN)),
        oval(0, -37, 17, 13, _SKIN, 2),
    )


def bin_() -> Shapes:
    """Draw a bin from the side, centred on its lowest block. It holds three."""
    return slab((-28, -92, 28, 19), 0, _WHITE, 0), line("M-28 -92 L-28 19 L28 19 L28 -92", 4)


def tray_place(number: int) -> float:
    """Return the x position of a block on the tray."""
    return 12 + (WIDTH - 24) * (number + 0.5) / _PLACES


def tray() -> Shapes:
    return (line(f"M6 -8 L8 20 L{WIDTH - 8} 20 L{WIDTH - 6} -8", 6),)


# The kitchen

UTENSILS = ("pan", "pot", "kettle", "mug", "iron", "toaster")


def utensil(name: str, hot: bool) -> Shapes:
    paint = "#f5281b" if hot else _STEEL
    shapes = {
        "pan": (
            *rod("M20 12 L52 0", 4, _GREY),
            area("M-48 8 L26 8 Q24 32 10 32 L-32 32 Q-46 32 -48 8", paint),
            oval(-11, 8, 37, 8, paint),
        ),
        "pot": (
            *rod("M-44 0 L44 0", 4, _GREY),
            disc(0, -22, 5, _GREY),
            area("M-34 -10 Q0 -30 34 -10", paint),
            slab((-34, -10, 34, 34), 6, paint),
        ),
        "kettle": (
            line("M-18 -8 C-22 -42 26 -42 22 -8", 5),
            area("M-22 22 L-48 -10 L-38 -12 L-18 4", paint),
            area("M-30 34 C-36 -28 40 -28 34 34", paint),
            disc(2, -15, 4, _GREY),
        ),
        "mug": (
            *rod("M16 -8 C44 -12 44 26 16 22", 4, paint),
            slab((-28, -20, 18, 34), 6, paint),
            oval(-5, -19, 23, 6, _GREY),
        ),
        "iron": (
            line("M-14 2 Q-8 -20 6 -20 L36 -20 L34 4", 7),
            area("M-46 28 Q-34 0 0 0 L38 0 L42 28", paint),
            slab((-48, 27, 44, 34), 2, paint),
        ),
        "toaster": (
            slab((-24, -28, 20, 0), 8, "#e6dcc8"),
            slab((36, 2, 48, 8), 2, _GREY),
            slab((-40, -12, 38, 34), 11, paint),
            disc(20, 18, 5, _GREY),
        ),
    }[name]
    if not hot:
        return shapes
    waves = (line(f"M{x} -36 C{x - 9} -46 {x + 9} -50 {x} -60", 3.5, paint) for x in (-22, 0, 22))
    return (oval(0, 2, 60, 40, "#ffd0b8", 0), *shapes, *waves)


# Rows of pictures


def shelf() -> Shapes:
    return (slab((78, -44, WIDTH - 4, 44), 8, _WHITE, 1.5),)


def arrow() -> Shapes:
    return (area("M-32 -10 L2 -10 L2 -28 L34 0 L2 28 L2 10 L-32 10", INK),)


# Faces

_LOOKS = (
    ("#f3d0b0", "#5a3620", "blue"),
    ("#c98f62", "#22222a", "green"),
    ("#e9b48a", "#b5651d", "purple"),
    ("#a9744c", "#33261c", "orange"),
)
LOOKS = range(len(_LOOKS))


def face(look: int, facing: str, mouth: int) -> Shapes:
    """Draw a face. `facing` is camera, down, left or right. `mouth` runs from 0, shut, to 3."""
    skin, hair, shirt = _LOOKS[look]
    body = (
        area("M-54 126 C-54 56 54 56 54 126", COLOURS[shirt]),
        slab((-13, 40, 13, 82), 9, skin),
    )
    if facing in ("camera", "down"):
        return (*body, *_from_the_front(skin, hair, facing == "down"), _mouth(0, 15, mouth))
    profile = (
        area("M40 -12 L61 14 L42 20", skin),
        oval(0, 0, 46, 58, skin),
        area("M38 -11 L56 12 L38 18", skin, 0),
        area("M36 -38 C14 -80 -62 -62 -49 6 Q-46 34 -30 42 L-14 -4 Q-4 -34 36 -38", hair),
        oval(-12, 6, 7, 11, skin, 2),
        oval(25, -11, 12, 10, _WHITE, 2),
        disc(31, -11, 6, INK, 0),
        line("M14 -27 L36 -25", 3),
        _mouth(24, 10, mouth),
    )
    way = 1 if facing == "right" else -1
    turned = (
        Shape(tuple((way * x, y) for x, y in s.points), s.fill, s.width, s.stroke) for s in profile
    )
    return (*body, *turned)


def _from_the_front(skin: str, hair: str, lowered: bool) -> Shapes:
    def eye(x: int) -> Shapes:
        if lowered:
            return (line(f"M{x - 11} -4 Q{x} 6 {x + 11} -4", 3),)
        brow = line(f"M{x - 10} -26 Q{x} -30 {x + 10} -26", 3)
        return oval(x, -10, 13, 11, _WHITE, 2), disc(x, -10, 6, INK, 0), brow

    fringe = f"Q40 -34 26 -36 Q0 {-10 if lowered else -50} -26 -36 Q-40 -34 -46 -12"
    return (
        *(oval(x, 4, 7, 11, skin, 2) for x in (-47, 47)),
        oval(0, 0, 46, 58, skin),
        area(f"M-46 -12 C-52 -82 52 -82 46 -12 {fringe}", hair),
        *eye(-20),
        *eye(20),
        line("M-6 13 Q0 19 6 13", 2.4),
    )


def _mouth(x: float, reach: float, opening: int) -> Shape:
    if not opening:
        return _stroke(3, INK, (x - reach, 33), (x, 35), (x + reach, 33))
    return oval(x, 35, reach, 4 + 3 * opening, "#8c1c24", 2)


# The gym

GROUND = HEIGHT - 14
_HEAD = 15
#: Heights above the ground, which a full repetition crosses and half of one does not.
_LINES = {"squats": 112, "jumps": 208, "lifts": 205}


def gym(exercise: str) -> Shapes:
    """Draw the floor, and the dashed line that a repetition of `exercise` must cross."""
    y = -_LINES[exercise]
    dashes = (_stroke(3, INK, (x, y), (x + 10, y)) for x in range(5, WIDTH, 20))
    return (slab((0, 3, WIDTH, 14), 0, _GREY, 0), *dashes)


def athlete(exercise: str, colour: str, depth: float) -> Shapes:
    """Draw a stick figure from the ground between its feet. `depth` runs from 0, at rest, to 1."""
    paint = COLOURS[colour]
    # Each joint is a distance from the middle, to either side, and a height.
    hip, neck = 76.0, 136.0
    foot, knee, elbow, palm = (16.0, 0.0), (12.0, 38.0), (20.0, 104.0), (24.0, 76.0)
    lift, bar = 0.0, []
    if exercise == "squats":
        hip, neck = 88 - 66 * depth, 160 - 84 * depth
        foot, knee = (22, 0), (15 + 33 * depth, 44 - 6 * depth)
        elbow, palm = (20 + 10 * depth, neck - 34 + 24 * depth), (24 + 34 * depth, hip + 48 * depth)
    elif exercise == "jumps":
        lift, hip, neck = 104 * depth, 62, 114
        foot, knee = (16 + 22 * depth, 0), (12 + 10 * depth, 31)
        elbow, palm = (20 + 6 * depth, 88 + 30 * depth), (24 + 24 * depth, 62 + 76 * depth)
    else:
        hip, neck, height = 84, 152, 92 + 136 * depth
        elbow, palm = (30 + 56 * depth * (1 - depth), (neck - 14 + height) / 2), (34, height)
        weights = (slab((x - 7, -height - 16, x + 7, 16 - height), 3, INK, 0) for x in (-60, 60))
        bar = [_stroke(5, INK, (-72, -height), (72, -height)), *weights]
    limbs = (((0, hip), knee, foot), ((0, neck - 8), elbow, palm), ((0, hip), (0, neck)))
    strokes = (
        _stroke(7, paint, *((way * x, -y - lift) for x, y in limb))
        for limb in limbs
        for way in (-1, 1)
    )
    return (*strokes, disc(0, -neck - _HEAD - lift, _HEAD, paint, 0), *bar)
