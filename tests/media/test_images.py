import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, features

from avdialog.media.files import MediaFile
from avdialog.media.images import encode_jpeg, image_payload, jpeg_encoder, load_image
from support.media import difference, ffmpeg, needs_ffmpeg

RAMP = Image.linear_gradient("L").resize((60, 40))
PICTURE = Image.merge(
    "RGB", [RAMP, RAMP.rotate(90, expand=True).resize((60, 40)), RAMP.rotate(180)]
)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return MediaFile("wrong-suffix.txt", buffer.getvalue())


def assert_shown_as(file, expected):
    """Both a local model and one behind a request get `expected`."""
    image = load_image(file)
    sent = Image.open(io.BytesIO(image_payload(file)[1]))
    assert image.mode == sent.mode == "RGB"
    assert difference(image, expected) < 4
    assert difference(sent, expected) < 5
    assert sent.getexif().get(0x112, 1) == 1


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF"])
def test_formats_are_told_by_content(form):
    if form == "AVIF" and not features.check("avif"):
        pytest.skip("this Pillow has no AVIF")
    assert_shown_as(saved(PICTURE, form), PICTURE)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_orientation(form, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    expected = ImageOps.exif_transpose(
        Image.open(io.BytesIO(saved(PICTURE, "PNG", exif=exif).read()))
    )
    file = saved(PICTURE, form, exif=exif)
    assert_shown_as(file, expected)
    assert load_image(file, 30).size == (expected.width // 2, expected.height // 2)


def test_cmyk_and_palette():
    assert_shown_as(saved(PICTURE.convert("CMYK"), "JPEG"), PICTURE)
    assert_shown_as(saved(PICTURE.quantize(), "PNG"), PICTURE.quantize().convert("RGB"))


@pytest.mark.parametrize(
    ("mode", "colour", "options", "shown"),
    [
        ("RGBA", (255, 0, 0, 128), {}, (255, 127, 127)),
        ("LA", (0, 0), {}, "white"),
        ("P", 0, {"transparency": 0}, "white"),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, "white"),
        ("I;16", 300, {"transparency": 300}, "white"),
        ("I;16", 0x4040, {}, (64, 64, 64)),
        ("1", 1, {}, "white"),
    ],
)
def test_transparency_and_depth(mode, colour, options, shown):
    file = saved(Image.new(mode, (8, 8), colour), "PNG", **options)
    assert_shown_as(file, Image.new("RGB", (8, 8), shown))


def test_an_animation_gives_its_first_frame():
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    for form in ("GIF", "PNG", "WEBP"):
        assert_shown_as(saved(red, form, save_all=True, append_images=[blue]), red)


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    profile = SRGB.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    return profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))


def test_a_colour_profile_is_applied():
    file = saved(PICTURE, "PNG", icc_profile=swapped_profile())
    assert_shown_as(file, Image.fromarray(np.asarray(PICTURE)[..., ::-1]))


def test_a_broken_profile_is_reported_and_ignored(caplog):
    assert_shown_as(saved(PICTURE, "JPEG", icc_profile=b"nonsense"), PICTURE)
    assert "colour profile is ignored" in caplog.text


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_a_plain_image_is_sent_untouched_unless_it_is_too_large(form):
    file = saved(PICTURE, form, icc_profile=SRGB)
    assert image_payload(file, 60) == (f"image/{form.lower()}", file.read())
    assert Image.open(io.BytesIO(image_payload(file, 15)[1])).size == (15, 10)


def box(name, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", len(body) + 8, name) + body


@pytest.mark.slow
@needs_ffmpeg
def test_heic_is_turned_and_colour_managed(tmp_path):
    # ffmpeg cannot write HEIC, so its one-frame HEVC video is rewrapped.
    options = "-s 96x64 -pix_fmt yuvj420p -c:v libx265 -tag:v hvc1 -x265-params log-level=none"
    ffmpeg("-i -", options, tmp_path / "a.mp4", stdin=saved(PICTURE, "PNG").read())
    video = (tmp_path / "a.mp4").read_bytes()
    starts = (video.index(name) - 4 for name in (b"hvcC", b"mdat"))
    setup, body = (video[at : at + int.from_bytes(video[at : at + 4], "big")] for at in starts)
    head, version = box(b"ftyp", b"heic", bytes(4), b"mif1heic"), bytes(4)
    properties = box(
        b"ipco",
        setup,
        box(b"ispe", version, struct.pack(">II", 96, 64)),
        box(b"colr", b"prof", swapped_profile()),
        box(b"irot", b"\1"),
    )
    meta = box(
        b"meta",
        version,
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", version, b"\0\1"),
        box(
            b"iloc", version, struct.pack(">5H2I", 0x4400, 1, 1, 0, 1, len(head) + 8, len(body) - 8)
        ),
        box(b"iinf", version, b"\0\1", box(b"infe", b"\2\0\0\0\0\1\0\0hvc1\0")),
        box(b"iprp", properties, box(b"ipma", version, b"\0\0\0\1\0\1\4\x81\2\3\x84")),
    )
    expected = np.rot90(np.asarray(PICTURE.resize((96, 64))))[..., ::-1]
    assert_shown_as(MediaFile("a.heic", head + body + meta), Image.fromarray(expected))


def test_frames_encode_alike_with_and_without_a_scratch_file(monkeypatch):
    frames = [Image.effect_noise(size, 50).convert("RGB") for size in ((64, 48), (16, 16))]
    expected = [encode_jpeg(frame) for frame in frames]
    for folder in (None, "/no/such/folder"):
        monkeypatch.setattr("tempfile.tempdir", folder)
        with jpeg_encoder() as encode:
            assert list(map(encode, frames)) == expected
