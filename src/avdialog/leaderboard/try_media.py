"""Copies of public items' media in Gradio's temporary folder, from which a browser may fetch."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from gradio.utils import get_upload_folder

from avdialog.base.writers import write_bytes
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.images import image_payload
from avdialog.models.base import Attachment

_MAX_SIDE = 1280


def served_copy(media: Attachment) -> str:
    """Return the path of a copy, whose name says nothing of the item."""
    if media.kind == "image":
        mime, data = image_payload(media.file, _MAX_SIDE)
        suffix = mime.partition("/")[2]
    elif media.kind == "audio":
        suffix, data = "wav", plain_wav(media.file) or load_sound(media.file).wav()
    else:
        suffix, data = "mp4", media.file.read()
    path = Path(get_upload_folder(), "try-it", f"{sha256(data).hexdigest()}.{suffix}").resolve()
    if not path.exists():
        write_bytes(path, data)
    return str(path)


def box_images(media: Sequence[Attachment]) -> dict[str, str]:
    """Return by caption the address of each image, for drawing boxes on."""
    paths = [served_copy(each) for each in media if each.kind == "image"]
    return {
        f"Frame {number}" if len(paths) > 1 else "The image": f"gradio_api/file={quote(path)}"
        for number, path in enumerate(paths)
    }
