"""`fps`, `max_frames` and `interleave`, in each adapter and in a run."""

import asyncio
import io
import json
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.writers import digest
from avdialog.media.files import MediaFile
from avdialog.media.video import load_soundtrack
from avdialog.media.wav import parse_wav
from avdialog.models.base import Attachment
from avdialog.models.client import LLMClient
from avdialog.models.gemini.model import parts_of
from avdialog.models.registry import model_settings, open_model, read_settings
from avdialog.models.video_input import FRAMES_OVER_FPS, STREAM_FPS, describe_video_input
from support import tiny_models as tiny
from support.cases import ROOT
from support.commands import model_file
from support.levels import folder_path, row, wav, write_levels
from support.live import PEERS, live_server
from support.media import H264, beep, frame_number, media, needs_ffmpeg, numbered_video, onsets
from support.turns import replies, request
from support.turns_on_film import film, turn_row

CAPPED = "a video was too long for fps = "
DAILY_OMNI = sorted((ROOT.parent / "shared/cases/outside/daily-omni/Videos").glob("*/*.mp4"))
slow = pytest.mark.slow


def settings(model, **values):
    return model_settings({"model": model, **values}, "m.toml")


def body_of(model, *parts, **values):
    return open_model(settings(model, **values)).body(request(*parts, "Well?"))


def decoded(data):
    """A frame's number, or a recording's sound."""
    if data.startswith(b"RIFF"):
        return parse_wav(data).decode()
    return frame_number(Image.open(io.BytesIO(data)))


def received(body):
    """The decoded media of a chat completions request that a server got."""
    parts = [part for message in body["messages"] for part in message["content"] if "type" in part]
    urls = (
        p.get("image_url", {}).get("url") or p.get("input_audio", {}).get("data") for p in parts
    )
    return [decoded(b64decode(url.rpartition(",")[2])) for url in urls if url]


def outline(items):
    """Frames' numbers as they are, and sounds as their seconds in text."""
    return [each if isinstance(each, int) else f"{each.duration:.1f}s" for each in items]


def is_capped(notes):
    return [note.startswith(CAPPED) for note in notes] == [True]


def made(path, sound_seconds=4):
    sound = beep(2.3, sound_seconds) if sound_seconds else ""
    return Attachment("video", media(numbered_video(path, f"{sound} {H264} -c:a pcm_s16le")))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """4 s, in which each of ten frames a second spells its number, with a beep at 2.3 s."""
    return made(tmp_path_factory.mktemp("clip") / "v.mkv")


@pytest.fixture(scope="module", params=["2.5", "3"])
def omni(request, tmp_path_factory):
    return tiny.tiny_omni(tmp_path_factory.mktemp("omni"), version=request.param)


@pytest.fixture
def own_model(tmp_path):
    """The spec of a `python:` model whose reply lists the parts that it got."""
    (tmp_path / "lister.py").write_text(
        "import json\n"
        "def reply(messages):\n"
        "    parts = messages[-1]['content'][:-1]\n"
        "    return json.dumps([\n"
        "        [p['type'], p.get('time', p.get('times')), len(p.get('audio', [[]])[0])]\n"
        "        for p in parts\n"
        "    ])\n"
        "def make():\n"
        "    return reply\n"
    )
    return f"python:{tmp_path / 'lister.py'}:make"


@pytest.mark.parametrize(
    ("model", "values", "released"),
    [
        ("openai:m", {}, "c94b4351fd8347e9"),
        ("openai:m", {"interleave": False}, "c94b4351fd8347e9"),
        ("openai:m", {"video": "vllm", "frames": 8}, "cd30123306be3ceb"),
        ("gemini:m", {}, "073b81f422e6c1ec"),
        ("gemini:m", {"fps": 2}, "452d82c62c91c938"),
        ("gemini:m", {"video": "frames"}, "384cc0fb4c2e3830"),
        ("gemini:m", {"video": "frames", "frames": 16, "fps": 2}, "d52dc411ff100292"),
        ("realtime:m", {}, "a64e4ffe978cd48a"),
        ("realtime:m", {"fps": 0.5}, "9852b44a69b9c297"),
        ("gemini-live:m", {"fps": 0.5, "frames": 4}, "128ee5d4c06e83ec"),
        ("hf:m", {}, "a2e938e048a59e4f"),
        ("python:m:f", {}, "778920f147136a12"),
    ],
)
def test_earlier_settings_keep_their_digests(model, values, released):
    assert digest(settings(model, **values).identity()) == released


@pytest.mark.parametrize(
    ("model", "values", "message"),
    [
        ("hf:m", {"fps": 2, "frames": 8}, 'write "max_frames" in place of "frames"'),
        ("realtime:m", {"max_frames": 8, "frames": 8}, "keep one"),
        ("python:m:f", {"max_frames": 8}, '"fps" is not set'),
        ("hf:m", {"fps": 0}, '"fps"'),
        ("hf:m", {"fps": 11, "interleave": True}, "10 or less"),
        ("openai:m", {"fps": 1, "video": "video_url"}, '"frames" or "vllm"'),
        ("openai:m", {"fps": 1, "video": "input_video"}, '"frames" or "vllm"'),
        ("openai:m", {"fps": 1, "video": "dashscope"}, "dashscope_frames"),
        ("openai:m", {"interleave": True, "video": "vllm_frames"}, 'set video = "frames"'),
        ("gemini:m", {"interleave": True}, 'set video = "frames"'),
        ("gemini-live:m", {"interleave": True}, "live protocol"),
        (
            "openai:m",
            {"fps": 1, "video": "vllm", "extra": {"mm_processor_kwargs": {"fps": 2}}},
            r"\[extra] sets mm_processor_kwargs.fps",
        ),
    ],
)
def test_contradictions_are_refused_with_their_fix(model, values, message):
    with pytest.raises(InputError, match=rf"(?s)^m\.toml: .*{message}"):
        settings(model, **values)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"see": {"interleave": True}, "answer": {}}, r"\[see]: a captioner gets no sound"),
        ({"hear": {}, "answer": {"interleave": True}}, "words in place of sound"),
        ({"see": {}, "answer": {"interleave": True}}, "words in place of frames"),
        ({"see": {}, "answer": {"fps": 1}}, r"to \[see]"),
    ],
)
def test_a_stage_takes_no_setting_for_what_it_does_not_get(tables, message):
    with pytest.raises(InputError, match=message):
        settings("cascade", **{name: {"model": "openai:m", **t} for name, t in tables.items()})


@pytest.mark.parametrize(
    ("model", "values", "words"),
    [
        ("hf:m", {}, "16 frames whatever its length"),
        ("hf:m", {"fps": 0.5}, "0.5 frames a second (at most 128)"),
        ("gemini:m", {}, "1 frame a second"),
        ("realtime:m", {"fps": 0.5}, "16 frames whatever its length"),
        ("openai:m", {"video": "dashscope"}, "the file, of which the server chooses the frames"),
        ("baseline:random", {}, None),
        (
            "cascade",
            {"see": {"model": "hf:m", "fps": 2}, "answer": {"model": "hf:m"}},
            "2 frames a second (at most 128)",
        ),
    ],
)
def test_the_input_is_put_in_words(model, values, words):
    assert describe_video_input(settings(model, **values).identity()) == words


def test_a_benchmarks_own_number_of_frames_replaces_the_rate():
    fixed = settings("hf:m", fps=2).overridden({"frames": 16})
    assert fixed.identity() == settings("hf:m").identity()
    file = settings("gemini:m", fps=2, max_frames=9)
    assert file.overridden({"frames": 16}).identity() == file.identity()


@slow
@needs_ffmpeg
class TestRate:
    @pytest.mark.parametrize(
        ("model", "values"),
        [
            ("openai:m", {}),
            ("openai:m", {"video": "dashscope_frames"}),
            ("gemini:m", {"video": "frames"}),
        ],
    )
    def test_frames_follow_the_rate_up_to_the_cap(self, clip, model, values):
        free, capped = (body_of(model, clip, fps=1, **values, **c) for c in ({}, {"max_frames": 2}))
        sent = [
            outline(decoded(b64decode(bytes(b.base64))) for b in body.blobs)
            for body in (free, capped)
        ]
        assert sent == [[0, 10, 20, 30, "4.0s"], [10, 30, "4.0s"]]
        assert (free.notes, is_capped(capped.notes)) == ((), True)

    @pytest.mark.parametrize(
        ("video", "cap", "loader", "rate"),
        [
            ("vllm_frames", 64, 2, 2),
            ("vllm_frames", 4, 1, 1),
            ("vllm", 64, 2, 2),
            ("vllm", 4, 1.125, 1),
        ],
    )
    def test_vllm_is_told_the_rate(self, clip, video, cap, loader, rate):
        body = body_of("openai:m", clip, video=video, fps=2, max_frames=cap)
        assert body.fields["media_io_kwargs"] == {"video": {"num_frames": cap, "fps": loader}}
        assert body.fields["mm_processor_kwargs"]["fps"] == rate
        assert is_capped(body.notes) == (cap == 4)
        assert body.estimated_tokens == pytest.approx(258 * 4 * rate + 32 * 4, abs=20)

    def test_vllms_one_rate_keeps_the_longest_file_to_the_cap(self, clip, tmp_path):
        short = Attachment("video", media(numbered_video(tmp_path / "s.mp4", count=20)), False)
        silent = Attachment("video", clip.file, False)
        body = body_of("openai:m", short, silent, video="vllm", fps=2, max_frames=4)
        assert body.fields["media_io_kwargs"]["video"]["fps"] == 1.125
        assert (body.fields["mm_processor_kwargs"]["fps"], is_capped(body.notes)) == (1, True)

    @pytest.mark.parametrize(
        ("cap", "rate"), [({}, 5), ({"max_frames": 20}, 5), ({"max_frames": 2}, 0.5)]
    )
    def test_geminis_rate_for_a_file_is_lowered_to_the_cap(self, clip, cap, rate):
        body = body_of("gemini:m", clip, fps=5, **cap)
        assert parts_of(body.fields)[0]["videoMetadata"] == {"fps": rate}
        assert is_capped(body.notes) == (rate < 5)
        assert body.estimated_tokens == pytest.approx(258 * 4 * rate + 32 * 4, abs=20)

    def test_gemini_says_when_a_number_of_frames_has_won(self, clip):
        body = body_of("gemini:m", clip, video="frames", fps=2, frames=3)
        assert (sum(blob.images for blob in body.blobs), body.notes) == (3, (FRAMES_OVER_FPS,))

    @pytest.mark.parametrize("dialect", PEERS)
    @pytest.mark.parametrize(
        ("values", "frames", "note"),
        [
            ({"fps": 0.5, "max_frames": 8}, 2, None),
            ({"max_frames": 3}, 3, CAPPED),
            ({"fps": 0.5}, 16, STREAM_FPS),
        ],
    )
    def test_a_live_models_turn(self, clip, monkeypatch, dialect, values, frames, note):
        monkeypatch.setenv("OPENAI_API_KEY", "k")
        monkeypatch.setenv("GEMINI_API_KEY", "k")
        with live_server(dialect) as server:
            values = server.settings | values
            model = values.pop("model")
            (reply,) = replies(model, request(clip, "Well?"), **values)
        assert sum(blob.images for blob in body_of(model, clip, **values).blobs) == frames
        about_rate = [each for each in reply.notes if "fps" in each]
        assert [each[: len(note)] for each in about_rate] == ([note] if note else [])

    def test_a_python_model_gets_the_times(self, clip, own_model):
        (free,) = replies(own_model, request(clip, "Well?"), fps=1)
        (capped,) = replies(own_model, request(clip, "Well?"), fps=1, max_frames=2)
        assert [json.loads(r.text)[0][1] for r in (free, capped)] == [[0, 1, 2, 3], [1, 3]]
        assert (free.notes, is_capped(capped.notes)) == ((), True)

    def test_a_duplex_objects_rate_is_the_model_files(self, tmp_path):
        code = "class Model:\n    fps = 3\n    def start(self, instruction): ...\n"
        (path := tmp_path / "duplex.py").write_text(code)
        models = [open_model(settings(f"python:{path}:Model", **v)) for v in ({}, {"fps": 5})]
        assert [model.duplex().fps for model in models] == [3, 5]

    def test_a_judge(self, server, clip):
        client = LLMClient(settings("openai:m", fps=2, max_frames=4), cache=False)

        async def judge():
            try:
                return await client.verdict("0", request(clip, "Well?").messages, lambda text: {})
            finally:
                await client.close()

        assert is_capped(asyncio.run(judge()).output["notes"])
        assert outline(received(server.bodies[0])) == [5, 15, 25, 35, "4.0s"]
        assert client.label() != LLMClient(settings("openai:m", fps=2)).label()

    def test_a_captioner(self, server, clip):
        see, answer = {"model": "openai:eyes", "fps": 2, "max_frames": 4}, {"model": "openai:m"}
        (reply,) = replies("cascade", request(clip, "Well?"), see=see, answer=answer)
        assert [outline(received(body)) for body in server.bodies] == [[5, 15, 25, 35], ["4.0s"]]
        assert is_capped(reply.notes)


@slow
@needs_ffmpeg
class TestInterleaving:
    @pytest.mark.parametrize("model", ["openai:m", "gemini:m"])
    @pytest.mark.parametrize(
        ("seconds", "values", "expected"),
        [
            (4, {"fps": 1}, [0, "1.0s", 10, "1.0s", 20, "1.0s", 30, "1.0s"]),
            (4, {"fps": 1, "max_frames": 2}, [0, "2.0s", 20, "2.0s"]),
            (4, {"frames": 2}, [0, "2.0s", 20, "2.0s"]),
            (6.5, {"fps": 0.5}, [0, "2.0s", 20, "4.5s"]),
            (2.6, {"fps": 1}, [0, "1.0s", 10, "1.0s", 20, "0.6s", 30]),
            (0, {"fps": 1}, [0, 10, 20, 30]),
        ],
    )
    def test_all_the_sound_goes_once_after_its_frames(
        self, tmp_path, model, seconds, values, expected
    ):
        video = made(tmp_path / "v.mkv", seconds)
        body = body_of(model, video, video="frames", interleave=True, **values)
        sent = [decoded(b64decode(bytes(blob.base64))) for blob in body.blobs]
        assert (outline(sent), body.texts) == (expected, ["Well?"])
        if seconds:
            joined = np.hstack([each.samples for each in sent if not isinstance(each, int)])
            assert np.array_equal(joined, load_soundtrack(video.file).samples)

    def test_a_python_model_gets_each_part_with_its_time(self, clip, own_model):
        values = {"fps": 0.5, "interleave": True, "sample_rate": 8000}
        (reply,) = replies(own_model, request(clip, "Well?"), **values)
        pairs = [[["image", time, 0], ["audio", time, 16_000]] for time in (0, 2)]
        assert json.loads(reply.text) == pairs[0] + pairs[1]

    def test_a_recording_stays_whole_beside_the_video(self, clip):
        recording = Attachment("audio", MediaFile("a.wav", wav()))
        body = body_of("openai:m", clip, recording, fps=0.5, interleave=True)
        *sent, last = (b64decode(bytes(blob.base64)) for blob in body.blobs)
        assert (outline(map(decoded, sent)), last) == ([0, "2.0s", 20, "2.0s"], wav())

    def test_the_minicpm_file_asks_as_its_makers_do(self, clip):
        body = open_model(read_settings("minicpm-o-4.5-vllm")).body(request(clip, "Well?"))
        fields = json.loads(body.data)
        kinds = [part["type"] for part in fields["messages"][0]["content"]]
        assert kinds == [*["image_url", "input_audio"] * 4, "text"]
        sounds = received(fields)[1::2]
        assert {(sound.samples.shape, sound.rate) for sound in sounds} == {((1, 16_000), 16_000)}
        assert list(map(onsets, sounds)) == [[], [], [pytest.approx(0.3, abs=0.01)], []]
        assert fields["mm_processor_kwargs"] == {"max_slice_nums": 1, "use_image_id": False}
        assert fields["chat_template_kwargs"] == {"enable_thinking": False}
        assert fields["modalities"] == ["text"]

    @pytest.mark.skipif(not DAILY_OMNI, reason="the Daily-Omni clips are absent")
    def test_real_clips_have_a_frame_for_each_second_and_all_their_sound(self):
        for file in map(media, DAILY_OMNI):
            model = open_model(read_settings("minicpm-o-4.5-vllm"))
            body = model.body(request(Attachment("video", file), "Well?"))
            whole = load_soundtrack(file).mono().resampled(16_000)
            pieces = [parse_wav(b64decode(bytes(blob.base64))) for blob in body.blobs[1::2]]
            assert [blob.images for blob in body.blobs] == [1, 0] * round(whole.duration)
            assert b"".join(piece.body for piece in pieces) == bytes(parse_wav(whole.wav()).body)


@slow
@needs_ffmpeg
# The omni processors hand tensors to numpy.
@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
class TestLocalModels:
    def ask(self, folder, clip, **values):
        """The tensors of a request, its prompt's tokens as text, and its reply."""
        size = {"shortest_edge": 64 * 64, "longest_edge": 96 * 64}
        values |= {"device": "cpu", "max_tokens": 2, "processor": {"size": size}}
        model = open_model(settings(f"hf:{folder}", **values))
        inputs = model._prepare(request(clip, "Well?")).inputs
        (reply,) = replies(f"hf:{folder}", request(clip, "Well?"), **values)
        return inputs, model._builder.tokenizer.decode(inputs["input_ids"][0]), reply

    @pytest.mark.parametrize(("cap", "steps", "seconds"), [(64, 4, 1), (4, 2, 2)])
    def test_qwens_time_positions_follow_the_rate(self, omni, clip, cap, steps, seconds):
        inputs, _, reply = self.ask(omni, clip, fps=2, max_frames=cap)
        assert inputs["video_grid_thw"][0, 0] == steps
        assert inputs["video_second_per_grid"].tolist() == [seconds]
        assert is_capped(reply.notes) == (cap == 4)

    def test_images_and_sound_alternate_in_the_prompt(self, omni, clip):
        inputs, tokens, reply = self.ask(omni, clip, fps=1, interleave=True)
        assert tokens.count("<|vision_eos|><|audio_bos|>") == 4
        assert tokens.count("<|audio_eos|><|vision_bos|>") == 3
        assert ("pixel_values_videos" in inputs, reply.notes) == (False, ())

    def test_a_vision_model_gets_the_rate_and_refuses_to_interleave(self, tmp_path, clip):
        folder, clip = tiny.tiny_qwen_vl(tmp_path), Attachment("video", clip.file, sound=False)
        assert self.ask(folder, clip, fps=4)[0]["second_per_grid_ts"].tolist() == [0.5]
        with pytest.raises(InputError, match="does not take both images and audio"):
            self.ask(folder, clip, interleave=True)


@slow
@needs_ffmpeg
class TestRuns:
    @pytest.fixture
    def run(self, tmp_path, server):
        levels = write_levels(tmp_path / "levels", AVQA=[row("yes", "0", video="./v.mkv")])
        made(folder_path(levels, "AVQA") / "v.mkv")

        def call(out, values, **options):
            model = model_file(tmp_path / "m.toml", **values)
            return avdialog.run("avi", model, tmp_path / out, data=levels, **options)

        return call

    @pytest.mark.parametrize(("drop", "expected"), [("audio", [0, 20]), ("video", ["4.0s"])])
    def test_a_drop_leaves_the_other_half(self, run, server, drop, expected):
        run("run", {"fps": 0.5, "interleave": True}, drop=drop)
        assert outline(received(server.bodies[0])) == expected

    @pytest.mark.parametrize("change", [{"fps": 2}, {"max_frames": 3}, {"interleave": True}])
    def test_each_setting_decides_resuming_and_the_cache(self, run, server, change):
        run("first", {"fps": 1}, cache=True)
        with pytest.raises(InputError, match=f"other settings: .*{next(iter(change))}"):
            run("first", {"fps": 1} | change)
        run("again", {"fps": 1}, cache=True)
        assert len(server.bodies) == 1
        run("changed", {"fps": 1} | change, cache=True)
        assert len(server.bodies) == 2

    def test_the_report_names_the_cap_and_compare_both_settings(self, run):
        first = run("first", {})
        second = run("second", {"fps": 1, "max_frames": 2, "interleave": True})
        assert (CAPPED in str(first), CAPPED in str(second)) == (False, True)
        compared = avdialog.compare(first, second)
        assert {each["name"]: (each["first"], each["second"]) for each in compared["settings"]} == {
            "frames": (16, None),
            "fps": (None, 1),
            "max_frames": (None, 2),
            "interleave": (None, True),
        }
        assert (
            "The first run gives a video as 16 frames whatever its length; the second as 1 frame "
            "a second (at most 2), each followed by the sound up to the next. That alone can move "
            "a score."
        ) in compared["notes"]

    def test_a_dry_run_counts_the_frames_and_names_the_cap(self, run):
        rates = {"fps": 1}, {"fps": 2}, {"fps": 2, "max_frames": 4}
        dry = [run("run", values, dry_run=True) for values in rates]
        slower, faster, capped = (each["estimate"]["model"]["input_tokens"] for each in dry)
        assert (faster - slower, capped) == (pytest.approx(4 * 258, abs=40), slower)
        assert [CAPPED in str(each) for each in dry] == [False, False, True]

    def test_nothing_after_a_turns_cut_is_sent(self, tmp_path, server):
        film(tmp_path / "data" / "talk.mp4", 4, marked_from=2)
        (tmp_path / "data" / "items.jsonl").write_text(json.dumps(turn_row(0)))
        model = model_file(tmp_path / "m.toml", fps=10, interleave=True)
        avdialog.run("partner", model, tmp_path / "run", data=tmp_path / "data")
        (body,) = server.bodies
        sounds = received(body)[1::2]
        assert sum(sound.duration for sound in sounds) == pytest.approx(2, abs=0.07)
        assert max(np.abs(sound.samples).max() for sound in sounds) < 0.2
        urls = [p["image_url"]["url"] for p in body["messages"][-1]["content"] if "image_url" in p]
        frames = [Image.open(io.BytesIO(b64decode(url.rpartition(",")[2]))) for url in urls]
        assert [frame.getpixel((9, 9))[1] for frame in frames] == pytest.approx([128] * 20, abs=9)
