"""Which media a server's token counts show that it dropped."""

import io

import numpy as np
import pytest
from PIL import Image

from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment
from avdialog.models.http.body import MediaBlob, RequestBody
from avdialog.models.http.model import IgnoredMediaDetector
from support.media import babble
from support.server import completion
from support.turns import replies, request

#: 20 tokens.
TEXT = "Listen to the clip and then tell me which of the two sounds is the louder one of them ."


def picture(side):
    pixels = np.random.default_rng(0).integers(0, 255, (side, side, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return Attachment("image", MediaFile("a.png", buffer.getvalue()))


SOUND = Attachment("audio", MediaFile("a.wav", babble(0, 8).wav()))
IMAGE, ICON = picture(336), picture(84)


@pytest.mark.parametrize(
    ("parts", "total", "more", "ignored"),
    [
        ([SOUND], 30, {}, ("audio",)),
        ([IMAGE], 30, {}, ("image",)),
        ([IMAGE, SOUND], 30, {}, ("image", "audio")),
        ([IMAGE, SOUND], 330, {"prompt_tokens_details": {"image_tokens": 300}}, ("audio",)),
        ([IMAGE, SOUND], 230, {"prompt_tokens_details": {"audio_tokens": 200}}, ("image",)),
        # Honest: the cheapest sound, a small picture, counts apart, a cache, and no counting.
        ([SOUND], 20 + 50, {}, ()),
        ([ICON], 20 + 9, {}, ()),
        ([SOUND], 400, {"prompt_tokens_details": {"audio_tokens": 0}}, ()),
        ([SOUND], 30, {"prompt_tokens_details": {"audio_tokens": 200}}, ()),
        ([IMAGE, SOUND], 120, {"prompt_tokens_details": {"audio_tokens": 200}}, ()),
        ([SOUND], 10, {"prompt_tokens_details": {"cached_tokens": 200}}, ()),
        ([IMAGE], 10, {"cache_creation_input_tokens": 200}, ()),
        ([SOUND], 1, {}, ()),
        ([SOUND, "-" * 300, "नमस्ते दुनिया " * 20], 20 + 50 + 6 + 42, {}, ()),
    ],
)
def test_a_reply_names_what_was_dropped(server, parts, total, more, ignored):
    server.answer = {**completion("y"), "usage": {"prompt_tokens": total, **more}}
    (reply,) = replies("openai:m", request(*parts, TEXT))
    assert (reply.ignored, bool(reply.notes)) == (ignored, bool(ignored))
    assert set(reply.usage) <= {"input_tokens", "audio_input_tokens", "cached_input_tokens"}


def test_a_server_that_has_counted_in_full_may_leave_out_what_it_cached():
    body, counts = (
        RequestBody({"sound": MediaBlob(b"", audio_seconds=8)}, [TEXT]),
        IgnoredMediaDetector(),
    )
    found = [counts.ignored(body, {"input_tokens": total}) for total in (230, 5, 30)]
    assert found == [(), (), ("audio",)]


def test_a_videos_own_sound_may_be_counted_with_its_picture():
    video = MediaBlob(b"x" * 10_000, audio_seconds=8, video_seconds=8, is_video=True)
    body = RequestBody({"video": video}, [TEXT])
    assert (
        IgnoredMediaDetector().ignored(body, {"input_tokens": 830, "picture_input_tokens": 800})
        == ()
    )
    assert IgnoredMediaDetector().ignored(body, {"input_tokens": 30}) == ("audio", "video")
