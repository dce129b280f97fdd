import io
from base64 import b64decode, b64encode
from unittest.mock import patch

import pytest
from PIL import Image

from avdialog.base.errors import InputError, MediaError
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment
from avdialog.models.openai.model import ONE_RATE, SEPARATE_SOUNDTRACK
from avdialog.models.registry import open_model, read_settings
from support.commands import model_file
from support.levels import wav
from support.media import H264, beep, frame_number, media, needs_ffmpeg, numbered_video
from support.turns import replies, request, stream_kinds

RECORDING = Attachment("audio", MediaFile("a.wav", wav()))
FILES = ["video_url", "vllm", "dashscope", "input_video"]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return media(numbered_video(tmp_path_factory.mktemp("clip") / "v.mp4", f"{beep(2)} {H264}"))


@pytest.fixture
def send(server):
    """The body that the server got, its parts, and the reply."""

    def call(*parts, **settings):
        (reply,) = replies("openai:m", request(*parts, "Well?"), **settings)
        return server.bodies[-1], server.bodies[-1]["messages"][0]["content"], reply

    return call


def address(part):
    return part["input_video"]["data"] if "input_video" in part else part["video_url"]["url"]


def kinds(parts):
    return [part["type"] for part in parts if part["type"] != "text"]


def number(encoded):
    return frame_number(Image.open(io.BytesIO(b64decode(encoded, validate=True))))


@pytest.mark.slow
@needs_ffmpeg
class TestConventions:
    @pytest.mark.parametrize("video", FILES)
    @pytest.mark.parametrize("soundtrack", ["in_video", "separate"])
    @pytest.mark.parametrize("sound", [True, False])
    def test_sound_goes_once_or_not_at_all(self, send, clip, tmp_path, video, soundtrack, sound):
        body, parts, _ = send(Attachment("video", clip, sound), video=video, soundtrack=soundtrack)
        inside = sound and soundtrack == "in_video"
        assert stream_kinds(address(parts[0]), tmp_path) == ["video", "audio"][: 1 + inside]
        assert kinds(parts).count("input_audio") == (sound and not inside)
        if video == "vllm":
            assert body["mm_processor_kwargs"]["use_audio_in_video"] is inside

    @pytest.mark.parametrize(
        ("video", "prefix", "fields"),
        [
            ("video_url", "data:video/mp4;base64,", set()),
            ("input_video", "", set()),
            (
                "vllm",
                "data:video/mp4;base64,",
                {"modalities", "media_io_kwargs", "mm_processor_kwargs"},
            ),
            ("dashscope", "data:;base64,", {"modalities", "stream", "stream_options"}),
        ],
    )
    def test_each_server_gets_only_what_it_knows(self, send, clip, video, prefix, fields):
        body, parts, _ = send(Attachment("video", clip), video=video, soundtrack="in_video")
        assert address(parts[0]) == prefix + b64encode(clip.read()).decode()
        assert set(body) == {"model", "messages"} | fields

    def test_vllms_list_is_not_cut_at_32_and_has_its_rate(self, send, clip):
        extra = {"media_io_kwargs": {"image": {"x": 1}}, "mm_processor_kwargs": {"max_pixels": 9}}
        body, parts, _ = send(
            Attachment("video", clip), video="vllm_frames", frames=64, extra=extra
        )
        prefix, *frames = address(parts[0]).split(",")
        assert (prefix, list(map(number, frames))) == ("data:video/jpeg;base64", list(range(40)))
        assert kinds(parts) == ["video_url", "input_audio"]
        assert body["media_io_kwargs"] == {
            "video": {"num_frames": 64, "fps": 10},
            "image": {"x": 1},
        }
        assert body["mm_processor_kwargs"] == {
            "use_audio_in_video": False,
            "fps": 10,
            "max_pixels": 9,
        }

    def test_vllm_gets_a_soundtrack_apart_beside_a_recording(self, send, clip, tmp_path):
        body, parts, reply = send(RECORDING, Attachment("video", clip), video="vllm")
        assert kinds(parts) == ["input_audio", "video_url", "input_audio"]
        assert stream_kinds(address(parts[1]), tmp_path) == ["video"]
        assert body["mm_processor_kwargs"]["use_audio_in_video"] is False
        assert SEPARATE_SOUNDTRACK in reply.notes

    def test_unequal_rates_are_noted(self, send, clip, tmp_path):
        short = media(numbered_video(tmp_path / "short.mp4", count=10))
        videos = [Attachment("video", each, sound=False) for each in (clip, short)]
        assert send(*videos, video="vllm", frames=4)[2].notes == (ONE_RATE,)

    @pytest.mark.parametrize(("frames", "numbers"), [(2, [10, 30]), (1, [20, 20])])
    def test_dashscopes_list_has_at_least_two(self, send, clip, frames, numbers):
        _, parts, _ = send(Attachment("video", clip), video="dashscope_frames", frames=frames)
        images = [url.removeprefix("data:image/jpeg;base64,") for url in parts[0]["video"]]
        assert (kinds(parts), list(map(number, images))) == (["video", "input_audio"], numbers)

    @pytest.mark.parametrize(
        ("video", "holds"),
        [("vllm", [(0, 4, 4)]), ("video_url", [(0, 4, 0), (0, 0, 4)])],
    )
    def test_a_file_is_made_once_and_says_what_it_holds(self, clip, tmp_path, video, holds):
        model = open_model(read_settings(model_file(tmp_path / "m.toml", video=video)))
        first = model.body(request(Attachment("video", clip), "a"))
        with patch("avdialog.media.prepared.plain_mp4", side_effect=AssertionError):
            second = model.body(request(Attachment("video", clip), "b"))
        assert bytes(first.blobs[0].base64) == bytes(second.blobs[0].base64)
        found = [(b.images, round(b.video_seconds), round(b.audio_seconds)) for b in first.blobs]
        assert found == holds


def test_dashscope_gets_audio_with_its_prefix(send):
    _, parts, _ = send(RECORDING, video="dashscope")
    assert parts[0]["input_audio"]["data"] == f"data:;base64,{b64encode(wav()).decode()}"


def test_dashscopes_limit_fails_the_item_before_it_is_sent(send, server, monkeypatch):
    monkeypatch.setattr("avdialog.models.openai.model.DASHSCOPE_BYTES", 100)
    with pytest.raises(MediaError, match=r"^a\.wav: .* past DashScope's limit of 10 MB"):
        send(RECORDING, video="dashscope")
    assert server.bodies == []


@pytest.mark.parametrize(
    ("video", "soundtrack"),
    [
        *[(video, "in_video") for video in ("vllm", "dashscope")],
        *[(video, "separate") for video in ("frames", "video_url", "input_video", "vllm_frames")],
    ],
)
def test_the_default_soundtrack_is_recorded(tmp_path, video, soundtrack):
    identity = read_settings(model_file(tmp_path / "m.toml", video=video)).identity()
    assert (identity["video"], identity["soundtrack"]) == (video, soundtrack)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"soundtrack": "in_video"}, "frames hold no sound"),
        ({"video": "mp4"}, '"video": Input should be'),
        ({"extra": {"stream": True}}, "a setting of its own"),
        ({"extra": {"mm_processor_kwargs": {"use_audio_in_video": False}}}, "for each request"),
    ],
)
def test_settings_that_would_lose_sound_or_replies_are_refused(send, settings, cause):
    with pytest.raises(InputError, match=cause):
        send(**settings)
