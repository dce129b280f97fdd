"""Where a local model runs: its devices, and its one thread. No process group is joined."""

import asyncio
import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

from avdialog.base.concurrency import available_cores
from avdialog.base.errors import InputError, ItemError, first_line
from avdialog.base.progress import print_status

#: The minimum NVIDIA driver for each major version of CUDA.
_MIN_DRIVER = {"12": 525, "13": 580}

T = TypeVar("T")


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


def cores_for_rank() -> int:
    """Return this process's share of the CPU cores."""
    return max(1, available_cores() // local_rank()[1])


def gpus_for_rank(visible: int, *, span: bool) -> range:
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


def announce_loading(name: str, device: str, dtype: str) -> None:
    """Print where a model is being loaded, since a run on the wrong device only looks slow."""
    import torch

    if device == "auto":
        gpus = gpus_for_rank(torch.cuda.device_count(), span=True)
        device = f"cuda:{gpus[0]} to cuda:{gpus[-1]}"
    precision = "its own precision" if dtype == "auto" else dtype
    print_status(f"Loading {name} on {device}, in {precision}")


def pick_device(chosen: str | None) -> str:
    """Check `chosen`, or else pick this process's GPU, MPS or the CPU.

    "auto" stands for this process's share of several GPUs.
    """
    import torch

    automatic = chosen in (None, "auto", "cuda")
    visible = usable_gpus() if automatic or str(chosen).startswith("cuda") else 0
    if automatic and visible:
        gpus = gpus_for_rank(visible, span=chosen == "auto")
        _make_current(torch.device("cuda", gpus[0]))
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
        torch.set_num_threads(cores_for_rank())
    return chosen


def _make_current(device: Any) -> None:
    """Make `device` the current CUDA device of this thread, if it is a GPU."""
    import torch

    if device.type == "cuda":
        torch.cuda.set_device(device)


def device_map_options(device: str) -> dict[str, Any]:
    """Return the `from_pretrained` arguments that place a model on `device`."""
    import torch

    if device != "auto":
        return {"device_map": device}
    gpus = gpus_for_rank(torch.cuda.device_count(), span=True)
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


class ModelWorker:
    """The one thread that runs a local model's jobs, in order.

    Cancelling a job, or closing the worker, stops the model at its next layer. A model that
    `trains` may be trained afterwards.
    """

    def __init__(self, model: Any, *, trains: bool = False) -> None:
        self._trains = trains
        # Each thread starts on GPU 0, where every rank would then take memory.
        self._pool = ThreadPoolExecutor(
            1, "avdialog-model", initializer=_make_current, initargs=(model.device,)
        )
        self._closed = Event()
        self._cancelled = Event()
        self._hooks: list[Any] = []
        self.watch(model)

    def watch(self, model: Any) -> None:
        """Add hooks to `model`'s layers, so that it can be stopped."""
        import torch

        # A stopping criterion is asked only between tokens, and on a CPU the first token of a
        # long video takes minutes.
        stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList)]
        self._hooks += [
            layer.register_forward_pre_hook(self._check)
            for layer in {model, *(layer for stack in stacks for layer in stack)}
            if layer is not None
        ]

    async def run(self, job: Callable[[], T]) -> T:
        import torch

        cancelled = Event()

        def work() -> T:
            self._cancelled = cancelled
            self._check()
            # A tensor made in inference mode, if cached, would break a later backward pass.
            with torch.no_grad() if self._trains else torch.inference_mode():
                return job()

        if self._closed.is_set():
            raise ItemError("the model was closed.")
        try:
            return await asyncio.wrap_future(self._pool.submit(work))
        finally:
            cancelled.set()

    async def close(self) -> None:
        self._closed.set()
        await asyncio.to_thread(self._pool.shutdown)
        for hook in self._hooks:
            hook.remove()

    def _check(self, *_: object) -> None:
        if self._closed.is_set() or self._cancelled.is_set():
            raise ItemError("the model was stopped before it finished.")
