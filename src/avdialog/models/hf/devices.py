"""Choice of this process's devices from a launcher's variables. No process group is joined."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from avdialog.base.errors import InputError, first_line
from avdialog.base.progress import say
from avdialog.base.threads import cores

#: The minimum NVIDIA driver for each major version of CUDA.
_MIN_DRIVER = {"12": 525, "13": 580}


def local_rank() -> tuple[int, int]:
    """Return this process's local rank, and the number of processes on its machine."""
    rank, count = os.environ.get("LOCAL_RANK"), os.environ.get("LOCAL_WORLD_SIZE")
    if not rank or not count or rank == "-1":
        return 0, 1
    if not (rank.isdecimal() and count.isdecimal() and int(rank) < int(count)):
        raise InputError(
            f'LOCAL_RANK "{rank}" is not one of LOCAL_WORLD_SIZE "{count}" processes.',
            "unset both, or start the command with a launcher.",
        )
    return int(rank), int(count)


def own_cores() -> int:
    """Return this process's share of the CPU cores."""
    return max(1, cores() // local_rank()[1])


def own_gpus(visible: int, *, span: bool) -> range:
    """Return this process's GPU, or with `span` its equal share of the GPUs."""
    rank, count = local_rank()
    # A launcher may show each process only its own GPU.
    if visible == 1:
        return range(1)
    if count > visible:
        raise InputError(
            f"{count} processes were started on a machine with {visible} visible GPUs.",
            f'start at most {visible}, or set "device".',
        )
    share = visible // count if span else 1
    return range(rank * share, (rank + 1) * share)


def usable_gpus() -> int:
    """Return the number of GPUs. Raise if torch counts some but cannot use them."""
    import torch

    # The count comes from the driver's management library, which works where CUDA does not.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        usable, count = torch.cuda.is_available(), int(torch.cuda.device_count())
        if usable or not count:
            return count
        # torch warns only the first time that it is asked, and raises every time.
        cause = " ".join(str(caught[0].message).split())[:300] if caught else "it gives no reason"
        try:
            torch.cuda.init()
        except Exception as error:  # a RuntimeError, or an AssertionError from some builds
            cause = first_line(error)
    built = str(torch.version.cuda or "")
    driver = _MIN_DRIVER.get(built.partition(".")[0])
    needs = f" Its CUDA {built} needs NVIDIA driver {driver} or newer." if driver else ""
    raise InputError(
        f"torch {torch.__version__} counts {count} GPU(s) and cannot use them ({cause}).{needs}",
        "update the driver, or install a torch that was built for the CUDA version that "
        '`nvidia-smi` shows. To use the CPU, set "device" to "cpu", or CUDA_VISIBLE_DEVICES to "".',
    )


def announce(name: str, device: str, dtype: str) -> None:
    """Print where a model is being loaded, since a run on the wrong device only looks slow."""
    import torch

    if device == "auto":
        gpus = own_gpus(torch.cuda.device_count(), span=True)
        device = f"cuda:{gpus[0]} to cuda:{gpus[-1]}"
    precision = "its own precision" if dtype == "auto" else dtype
    say(f"Loading {name} on {device}, in {precision}")


def pick_device(chosen: str | None) -> str:
    """Check `chosen`, or else pick this process's GPU, MPS or the CPU.

    "auto" stands for this process's share of several GPUs.
    """
    import torch

    automatic = chosen in (None, "auto", "cuda")
    visible = usable_gpus() if automatic or str(chosen).startswith("cuda") else 0
    if automatic and visible:
        gpus = own_gpus(visible, span=chosen == "auto")
        make_current(torch.device("cuda", gpus[0]))
        return "auto" if len(gpus) > 1 else f"cuda:{gpus[0]}"
    if chosen is None or chosen == "auto":
        chosen = "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.empty(1, device=chosen)
    except Exception as error:  # each backend raises its own type
        raise InputError(
            f'device "{chosen}" cannot be used ({first_line(error)}).',
            'remove "device", or set it to one that this machine has, such as "cpu".',
        ) from error
    # torchrun sets one thread for each process; any other number is the user's choice.
    shared = local_rank()[1] > 1 and os.environ.get("OMP_NUM_THREADS", "1") == "1"
    if shared and chosen.startswith("cpu"):
        torch.set_num_threads(own_cores())
    return chosen


def make_current(device: Any) -> None:
    """Make `device` the current CUDA device of this thread, if it is a GPU."""
    import torch

    if device.type == "cuda":
        torch.cuda.set_device(device)


def placement(device: str) -> dict[str, Any]:
    """Return the `from_pretrained` arguments that place a model on `device`."""
    import torch

    if device != "auto":
        return {"device_map": device}
    gpus = own_gpus(torch.cuda.device_count(), span=True)
    free = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in gpus}
    return {"device_map": "balanced", "max_memory": free}


def refuse_offload(name: str, device_map: Mapping[str, Any]) -> None:
    """Raise if any module was offloaded to the CPU or disk, where a run would take weeks."""
    if off_gpu := [key for key, at in device_map.items() if str(at) in ("cpu", "disk", "meta")]:
        raise InputError(
            f"{name} does not fit in this process's GPUs: {off_gpu[0] or 'it'} would be offloaded.",
            'start fewer processes, use more GPUs, or set "dtype" to "bfloat16".',
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Detect an out-of-memory error by its text. Only CUDA itself has a type for it."""
    words = ("out of memory", "allocate memory", "not enough memory", "alloc_failed", "bad_alloc")
    text = f"{type(error).__name__} {error}".lower()
    return any(word in text for word in (*words, "memoryerror", "invalid buffer size"))


def release_memory() -> None:
    import gc

    import torch

    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
