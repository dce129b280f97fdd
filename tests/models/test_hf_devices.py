import asyncio

import pytest

from avdialog.base.errors import InputError
from avdialog.cli.doctor import doctor
from avdialog.models.base import Message, Request
from avdialog.models.hf import devices
from avdialog.models.hf.model import HFModel
from avdialog.models.settings import HFSettings
from support import tiny_models as tiny

slow = pytest.mark.slow


@pytest.fixture
def launch(monkeypatch):
    def as_rank(rank, count):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(count))

    return as_rank


@pytest.mark.parametrize(
    ("rank", "count", "visible", "span", "gpus"),
    [
        (0, 1, 8, False, [0]),
        (5, 8, 8, False, [5]),
        (5, 8, 1, False, [0]),
        (0, 1, 4, True, [0, 1, 2, 3]),
        (1, 2, 8, True, [4, 5, 6, 7]),
        (2, 3, 8, True, [4, 5]),
    ],
)
def test_each_process_has_its_own_gpus(launch, rank, count, visible, span, gpus):
    launch(rank, count)
    assert list(devices.gpus_for_rank(visible, span=span)) == gpus


def test_bad_launches(launch):
    launch(0, 3)
    with pytest.raises(InputError, match=r"3 processes.*2 visible GPUs"):
        devices.gpus_for_rank(2, span=False)
    launch(3, 3)
    with pytest.raises(InputError, match="LOCAL_RANK"):
        devices.local_rank()


@pytest.mark.parametrize("where", ["cpu", "disk"])
def test_offload_is_refused(where):
    devices.refuse_offload("model", {"layers.0": 0, "layers.1": 1})
    with pytest.raises(InputError, match=r"layers\.1 would be offloaded"):
        devices.refuse_offload("model", {"layers.0": 0, "layers.1": where})


@slow
def test_selection_among_four_pretended_gpus(launch, monkeypatch):
    current = []
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    monkeypatch.setattr("torch.cuda.set_device", current.append)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda gpu: (100 + gpu, 200))
    launch(1, 2)
    picked = [devices.pick_device(chosen) for chosen in (None, "cuda", "auto")]
    assert (picked, [device.index for device in current]) == (["cuda:1"] * 2 + ["auto"], [1, 1, 2])
    assert devices.device_map_options("auto")["max_memory"] == {2: 102, 3: 103}
    launch(3, 4)
    assert devices.pick_device("auto") == "cuda:3"


@slow
def test_gpus_that_cannot_be_used_stop_a_run_and_fail_doctor(monkeypatch):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")

    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.init", init)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    for chosen in (None, "auto", "cuda", "cuda:1"):
        with pytest.raises(InputError, match=r"2 GPU.*too old.*driver 580"):
            devices.pick_device(chosen)
    assert devices.pick_device("cpu") == "cpu"
    [found] = (each for each in doctor(None) if each.what == "local models")
    assert (found.outcome, found.bad, "too old" in found.evidence) == ("broken", True, True)


@slow
def test_the_device_is_printed(tmp_path, capsys):
    replies(tiny.tiny_text_model(tmp_path), "cpu")
    assert f"Loading {tmp_path} on cpu, in float32" in capsys.readouterr().err


def replies(folder, device):
    model = HFModel(HFSettings(model=f"hf:{folder}", device=device, dtype="float32", max_tokens=4))

    async def ask():
        asked = [Request((Message("user", ("Why" + "?" * count,)),)) for count in range(4)]
        return await asyncio.gather(*map(model.reply, asked))

    return model, asyncio.run(ask())


@slow
def test_ranks_on_a_cpu_divide_the_threads_and_join_no_group(launch, monkeypatch, tmp_path):
    import torch

    folder, threads = tiny.tiny_text_model(tmp_path), []
    single, expected = replies(folder, "cpu")
    monkeypatch.setattr(devices, "available_cores", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    for name, value in {"OMP_NUM_THREADS": "1", "WORLD_SIZE": "2", "RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    launch(1, 2)
    model, got = replies(folder, "cpu")
    assert (threads, got, model.facts()) == ([4], expected, single.facts())
    assert not torch.distributed.is_initialized()


def need_gpus(count):
    import torch

    if torch.cuda.device_count() < count:
        pytest.skip(f"needs {count} CUDA GPU(s)")


@slow
@pytest.mark.parametrize("count", [1, 2])
def test_a_rank_runs_on_its_gpu(launch, tmp_path, count):
    need_gpus(count)
    folder = tiny.tiny_text_model(tmp_path)
    expected = replies(folder, "cpu")[1]
    launch(count - 1, count)
    model, got = replies(folder, None)
    assert (str(model._generator.model.device), got) == (f"cuda:{count - 1}", expected)


@slow
def test_a_model_spans_gpus(tmp_path):
    need_gpus(2)
    folder = tiny.tiny_text_model(tmp_path, num_hidden_layers=16)
    model, got = replies(folder, "auto")
    assert len({weight.device for weight in model._generator.model.parameters()}) > 1
    assert got == replies(folder, "cpu")[1]


@slow
def test_a_real_cuda_error_counts_as_out_of_memory():
    import torch

    need_gpus(1)
    with pytest.raises(torch.OutOfMemoryError) as caught:
        torch.empty(1 << 42, device="cuda")
    assert devices.is_out_of_memory(caught.value)
