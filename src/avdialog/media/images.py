"""Still images as a browser shows them: upright, opaque, 8-bit sRGB."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from tempfile import TemporaryFile

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from avdialog.media import files
from avdialog.media.decoder import check_decoder
from avdialog.media.files import (
    MediaFile,
    UnreadableError,
    damaged_error,
    open_media,
    truncated_error,
)

_log = logging.getLogger(__name__)

# Not all that Pillow knows: it would hand an EPS file to Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM", "ICO")
_HEIC = re.compile(rb".{4}ftyp.{0,40}?he[iv][cxms]", re.DOTALL)
_PNG_END = b"IEND\xaeB`\x82"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(file: MediaFile, max_side: int | None = None) -> Image.Image:
    """Load an image as RGB, scaled down if a side is longer than `max_side`."""
    with open_media(file) as stream:
        return _decode_image(file.name, stream.read(), max_side)


def encode_jpeg(image: Image.Image, quality: int = 90) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


@contextmanager
def jpeg_encoder(quality: int = 90) -> Iterator[Callable[[Image.Image], bytes]]:
    """Yield a function that encodes through a temporary file, as only then Pillow frees the GIL."""

    def encode(image: Image.Image) -> bytes:
        with suppress(OSError):
            if scratch:
                scratch.seek(0)
                image.save(scratch, "JPEG", quality=quality)
                size = scratch.tell()
                scratch.seek(0)
                # A short write on a full disk raises nothing.
                if (data := scratch.read(size)).endswith(b"\xff\xd9"):
                    return data
        return encode_jpeg(image, quality)  # With no room for the file, memory gives the same.

    with ExitStack() as stack:
        scratch = None
        with suppress(OSError):
            scratch = stack.enter_context(TemporaryFile(buffering=0))
        yield encode


def image_payload(file: MediaFile, max_side: int | None = None) -> tuple[str, bytes]:
    """Return the MIME type and bytes to send, re-encoded unless all decoders show it alike."""
    with open_media(file) as stream:
        data = stream.read()
        if mime := _passthrough_type(data, max_side):
            return mime, data
        return "image/jpeg", encode_jpeg(_decode_image(file.name, data, max_side))


def fit_size(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """Scale `size` down until no side is longer than `max_side`.

    >>> fit_size((1920, 1080), 512), fit_size((320, 240), 512)
    ((512, 288), (320, 240))
    """
    if max_side is None or max(size) <= max_side:
        return size
    scale = max_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize_image(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resize an image with bicubic filtering, unless it already has that size."""
    if image.size == size:
        return image
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2.0)


def pad_image(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Scale and letterbox an image to `size`, unless it already has that size."""
    return image if image.size == size else ImageOps.pad(image, size)


def _open(data: bytes) -> Image.Image:
    Image.preinit()
    if not data.startswith((b"\xff\xd8", b"\x89PNG")):
        Image.init()  # The other formats' plugins are slow to import.
    try:
        image = Image.open(io.BytesIO(data), formats=[f for f in _FORMATS if f in Image.OPEN])
    except Image.DecompressionBombError as error:
        raise _too_large_error() from error
    except UnidentifiedImageError as error:
        raise UnreadableError(
            "this is not an image in a known format, or its header is damaged. "
            "Replace it, or convert it to JPEG or PNG."
        ) from error
    except OSError as error:
        raise _broken_error(error) from error
    if image.width * image.height > files.MAX_IMAGE_PIXELS:
        raise _too_large_error()
    return image


def _too_large_error() -> UnreadableError:
    return UnreadableError(
        f"it is past the limit of {files.MAX_IMAGE_PIXELS:,} pixels. Scale it down."
    )


def _broken_error(error: Exception) -> UnreadableError:
    if "truncated" in str(error).lower():
        return truncated_error("part of the picture is missing")
    return damaged_error(str(error))


def _passthrough_type(data: bytes, max_side: int | None) -> str | None:
    """Return the MIME type of an image that can be sent unchanged, or None."""
    is_jpeg = data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")
    # Byte 24 is the bit depth. Pillow reports 16-bit colour as plain RGB.
    is_png = data.startswith(b"\x89PNG") and data.endswith(_PNG_END) and data[24:25] == b"\x08"
    if not (is_jpeg or is_png):
        return None
    image = _open(data)
    profile = image.info.get("icc_profile")
    if (
        image.mode != "RGB"
        or fit_size(image.size, max_side) != image.size
        or "transparency" in image.info
        or getattr(image, "is_animated", False)
        or (profile and not _is_srgb(profile))
    ):
        return None
    if is_jpeg:
        return None if _exif_transpose(image) is not None else "image/jpeg"
    # Reading a PNG's orientation decodes it, so that is done only if it may have one.
    if any(mark in data for mark in (b"eXIf", b"Raw profile type", b"tiff:Orientation")):
        return None if _exif_transpose(_load_pixels(image)) is not None else "image/png"
    try:
        image.verify()  # Checksums only.
    except (OSError, SyntaxError) as error:
        raise _broken_error(error) from error
    return "image/png"


def _decode_image(name: str, data: bytes, max_side: int | None) -> Image.Image:
    """Decode an image to upright, opaque, 8-bit sRGB."""
    image = _open_heic(data) if _HEIC.match(data) else _open(data)
    size = fit_size(image.size, max_side)
    if image.format in ("JPEG", "MPO"):
        # JPEG decodes at a half, a quarter or an eighth of its size for much less.
        image.draft(None, (size[0] * 2, size[1] * 2))
        _load_pixels(image)
    else:
        size = fit_size(_load_pixels(image).size, max_side)  # TIFF turns upright as it loads.
    turn, profile = _exif_transpose(image), image.info.get("icc_profile")
    image = _to_eight_bit(image)
    alpha = None
    if image.has_transparency_data:
        grey = image.mode in ("L", "LA")
        image = image.convert("LA" if grey else "RGBA")
        alpha = image.getchannel("A")
        image = image.convert("L" if grey else "RGB")
    image = _to_srgb(name, image, profile)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image = resize_image(image, size)
    if turn is not None:
        image = image.transpose(turn)
    image.info = {}  # Whoever saves it must not apply the orientation or profile again.
    return image


def _load_pixels(image: Image.Image) -> Image.Image:
    try:
        image.load()
    except (OSError, SyntaxError) as error:
        raise _broken_error(error) from error
    return image


def _exif_transpose(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError:
        return None  # Viewers ignore EXIF that they cannot parse.


def _to_eight_bit(image: Image.Image) -> Image.Image:
    """Scale 16-bit and float greyscale to 8 bits. Pillow's `convert` would clip it to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    top = values.max()
    if image.mode == "F":
        white = 1.0 if top <= 1 else max(255.0, float(top))
    else:
        white = max(65535.0, float(top))
    grey = Image.fromarray((values * np.float32(255 / white) + 0.5).clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


@lru_cache(maxsize=8)
def _is_srgb(profile: bytes) -> bool:
    try:
        return ImageCms.getProfileDescription(io.BytesIO(profile)).startswith("sRGB")
    except ImageCms.PyCMSError:
        return False


def _to_srgb(name: str, image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and not _is_srgb(profile):
        source = image if image.mode in ("RGB", "CMYK", "L") else image.convert("RGB")
        try:
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                source, io.BytesIO(profile), srgb, outputMode="RGB"
            )
        except ImageCms.PyCMSError as error:
            _log.warning("%s: its colour profile is ignored, as viewers do (%s).", name, error)
        else:
            assert converted is not None
            return converted
    return image.convert("RGB")


def _open_heic(data: bytes) -> Image.Image:
    check_decoder()
    from torchcodec.decoders import decode_heic, get_image_metadata

    try:
        header = get_image_metadata(data)
        if header.width * header.height > files.MAX_IMAGE_PIXELS:
            raise _too_large_error()
        pixels = decode_heic(data, mode="RGB_ALPHA").numpy()
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise UnreadableError(
            "this HEIC image is damaged, or libheif is not installed. Install it "
            "(`sudo apt install libheif1`, `brew install libheif`), or convert the image to JPEG."
        ) from error
    image = Image.fromarray((pixels[0] if pixels.ndim == 4 else pixels).transpose(1, 2, 0))
    # Phones shoot in Display P3, and torchcodec does not return the profile.
    if (at := data.find(b"colrprof", 0, 1 << 20)) >= 4:
        image.info["icc_profile"] = data[at + 8 : at - 4 + int.from_bytes(data[at - 4 : at], "big")]
    return image
