import asyncio
import io
import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from avdialog.base.errors import ItemError, MediaError
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, Message, Reply, Request
from avdialog.models.hf import batching
from avdialog.models.hf.batching import BatchPlanner, BatchRow, limits_for
from avdialog.models.hf.model import HFModel
from avdialog.models.settings import HFSettings
from support import tiny_models as tiny

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning"),
]

SMALL = {"size": {"shortest_edge": 32 * 32, "longest_edge": 96 * 96}}
TEXTS = [(f"Question {number}" + " why" * number,) for number in range(8)]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """Which batches form must not depend on the machine's speed."""
    monkeypatch.setattr(batching, "LINGER_SECONDS", 60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.tiny_text_model(tmp_path_factory.mktemp("text"))


def noise(seconds):
    chance = np.random.default_rng(round(seconds * 100))
    return Sound(chance.uniform(-0.5, 0.5, (1, round(seconds * 16_000))).astype(np.float32), 16_000)


def pixels(width):
    return np.random.default_rng(width).integers(0, 256, (64, width, 3), np.uint8)


def audio(seconds):
    return Attachment("audio", MediaFile("a.wav", noise(seconds).wav()))


def video(seconds, width, sound=False):
    frames = [np.roll(pixels(width), shift, 1) for shift in range(4 * seconds)]
    data = encode_video(frames, 4, noise(seconds) if sound else None)
    return Attachment("video", MediaFile("v.mp4", data))


def image(width):
    data = io.BytesIO()
    Image.fromarray(pixels(width)).save(data, "PNG")
    return Attachment("image", MediaFile("i.png", data.getvalue()))


def load(folder, **settings):
    defaults = {"max_tokens": 8, "frames": 4, "device": "cpu"}
    return HFModel(HFSettings(model=f"hf:{folder}", **defaults | settings))


def request(parts):
    return Request((Message("user", parts),))


def together(model, asked):
    async def ask():
        replies = (model.reply(request(parts)) for parts in asked)
        return await asyncio.gather(*replies, return_exceptions=True)

    return asyncio.run(ask())


def alone(model, asked):
    return [asyncio.run(model.reply(request(parts))) for parts in asked]


@contextmanager
def watched(model, check=lambda rows: None):
    """Yields the size of each batch that is tried."""
    sizes, generate = [], model._batcher._generate

    def spy(rows):
        sizes.append(len(rows))
        check(rows)
        return generate(rows)

    model._batcher._generate = spy
    yield sizes
    model._batcher._generate = generate


def same_as_alone(model, asked):
    """The sizes of the batches. Scores are compared too, since a token hides small errors."""
    scores = []
    head = model._generator.model.lm_head
    with head.register_forward_hook(lambda *call: scores.extend(call[2][:, -1].numpy().copy())):
        expected = alone(model, asked)
        wanted, scores[:] = list(scores), []
        with watched(model) as sizes:
            assert together(model, asked) == expected
    assert max(np.abs(np.array(scores) - each).max(axis=1).min() for each in wanted) < 1e-4
    assert len({reply.text for reply in expected}) > len(asked) // 2
    return sorted(sizes)


def sounds():
    return [(audio(0.4), "A?"), (audio(2.7), "What is it?"), (audio(1), audio(1.5), "Which?")]


def pictures():
    silent = [(video(1, 64), "What moves?"), (video(3, 128), "Why?")]
    return [*silent, (image(32), "Colour?"), (image(128), image(64), "Same?")]


@pytest.mark.parametrize("version", ["2.5", "3"])
def test_omni_batches_of_unequal_lengths(tmp_path, version):
    model = load(tiny.tiny_omni(tmp_path, version=version), processor=SMALL)
    sounding = [(video(n, 32 * n, sound=True), "Who" + "?" * n) for n in (1, 2, 4)]
    asked = [*sounds(), *pictures(), *sounding, *TEXTS[:2]]
    assert same_as_alone(model, asked) == [2, 2, 2, 3, 3]


def test_audio_batches_of_unequal_lengths(tmp_path):
    assert same_as_alone(load(tiny.tiny_qwen2_audio(tmp_path)), sounds()) == [3]


def test_vision_batches_of_unequal_lengths(tmp_path):
    model = load(tiny.tiny_qwen_vl(tmp_path), processor=SMALL)
    assert same_as_alone(model, pictures()) == [2, 2]


@pytest.mark.parametrize("build", [tiny.tiny_text_model, tiny.tiny_omni])
def test_padding_escapes_the_repetition_penalty(tmp_path, build):
    model = load(build(tmp_path), extra={"repetition_penalty": 5.0})
    pad = model._builder.tokenizer.pad_token_id

    def favour(module, inputs, output):
        output[..., pad] = 1.5 * output.amax(-1)

    # The padding token also ends a reply, and wins unless it is penalised.
    model._generator.model.lm_head.register_forward_hook(favour)
    with watched(model) as sizes:
        assert [reply.usage["output_tokens"] for reply in together(model, TEXTS)] == [1] * 8
    assert sizes == [8]


def test_options_that_would_see_padding_run_alone(folder):
    assert same_as_alone(load(folder, extra={"no_repeat_ngram_size": 2}), TEXTS) == [1] * 8


def test_each_row_stops_at_its_own_string(folder):
    letters = [c for c in alone(load(folder), TEXTS[:1])[0].text if c.isascii() and c.isalnum()]
    model = load(folder, extra={"stop_strings": letters[:1]})
    with watched(model) as sizes:
        replies = together(model, TEXTS)
    assert (sizes, replies) == ([8], alone(model, TEXTS))
    assert len({reply.usage["output_tokens"] for reply in replies}) > 1


def test_each_row_has_its_own_context_limit(folder):
    model = load(folder)
    model._generator._context = 48
    with watched(model) as sizes:
        *replies, too_long = together(model, TEXTS[:6])
    assert (sizes, replies) == ([5], alone(model, TEXTS[:5]))
    assert (replies[-1].usage, replies[-1].cut_off) == (
        {"input_tokens": 45, "output_tokens": 3},
        True,
    )
    assert "context holds 48" in str(too_long)


def test_concurrency_is_the_ceiling(folder):
    model = load(folder, batch_size=5)
    assert (model.concurrency, model.facts()) == (5, load(folder).facts())
    model.concurrency = 3
    with watched(model) as sizes:
        together(model, TEXTS)
    assert (model.window, max(sizes), sum(sizes)) == (12, 3, 8)


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "MPS backend out of memory (MPS allocated: 17.00 GB)",
        None,
    ],
    ids=["cuda", "mps", "cpu"],
)
def test_running_out_of_memory_halves_the_batch_for_such_lengths(folder, message):
    import torch

    def check(rows):
        if sum(row.length for row in rows) > 500:
            if message is None:
                torch.empty(1 << 58)
            raise (torch.OutOfMemoryError if "CUDA" in message else RuntimeError)(message)

    model, long = load(folder), [(f"{number}" * 200,) for number in range(8)]
    expected = alone(model, long)
    with watched(model, check) as sizes:
        assert together(model, long) == expected
        together(model, long[:4])
        *replies, huge = together(model, [*TEXTS, ("x" * 600,)])
    assert sizes == [8, 4, 2, 2, 2, 2, 2, 2, 8, 1]
    assert all(isinstance(reply, Reply) for reply in replies)
    assert isinstance(huge, ItemError)
    assert "does not fit in memory" in str(huge)


def test_bad_items_fail_alone(folder):
    def check(rows):
        if any("poison" in row.prompt for row in rows):
            raise IndexError("no such token")

    model = load(folder)
    broken = Attachment("image", MediaFile("bad.png", b"no"))
    with watched(model, check):
        poisoned, unread, *replies = together(model, [("poison",), (broken,), *TEXTS])
    assert (type(poisoned), type(unread)) == (ItemError, MediaError)
    assert replies == alone(model, TEXTS)


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_stopping_does_not_wait_for_the_batch(folder, how):
    model = load(folder, batch_size=4)
    started, go = threading.Event(), threading.Event()

    def hold(rows):
        started.set()
        assert go.wait(30)

    async def interrupt():
        tasks = [asyncio.create_task(model.reply(request(parts))) for parts in TEXTS]
        assert await asyncio.to_thread(started.wait, 30)
        stopped = [tasks[0], tasks[-1]] if how == "cancel" else tasks
        closing = [asyncio.create_task(model.close())] if how == "close" else []
        for task in stopped if how == "cancel" else []:
            task.cancel()
        assert not (await asyncio.wait(stopped, timeout=20))[1]
        go.set()
        await asyncio.gather(*closing)
        return await asyncio.gather(*tasks, return_exceptions=True)

    expected = alone(model, TEXTS)
    with watched(model, hold):
        replies = asyncio.run(interrupt())
    if how == "cancel":
        assert replies[1:-1] == expected[1:-1]
    else:
        assert {str(reply) for reply in replies} == {"the model was closed."}


def test_preparation_stays_within_its_memory(folder):
    model, held = load(folder, batch_size=2), []
    planner = model._batcher._planner
    planner.limits = replace(planner.limits, ahead=1)
    with watched(model, lambda rows: held.append(len(model._batcher._ready))) as sizes:
        together(model, TEXTS * 3)
    assert sum(sizes) == 24
    assert max(held) <= model._batcher._decoders


def row(length, megabytes=0):
    import torch

    media = {"pixel_values": torch.empty(megabytes, 1 << 18)} if megabytes else {}
    return BatchRow({"input_ids": torch.zeros(1, length), **media}, "", ())


def test_the_oldest_row_runs_with_those_nearest_in_length():
    waiting = [row(length) for length in (900, 20, 880, 21, 22, 910, 400)]
    planner = BatchPlanner(limits_for("cuda:0"))
    assert [each.length for each in planner.choose(waiting, 3)] == [900, 910, 880]
    assert [each.length for each in planner.choose(waiting[1:], 16)] == [20, 21, 22]


@pytest.mark.parametrize(("device", "size"), [("cpu", 1), ("cuda:0", 3)])
def test_a_cpu_takes_big_inputs_one_at_a_time(device, size):
    for waiting in ([row(100, 10) for _ in range(3)], [row(5000) for _ in range(3)]):
        assert len(BatchPlanner(limits_for(device)).choose(waiting, 16)) == size
