"""The one thread on which a local model runs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

from avdialog.base.errors import ItemError
from avdialog.models.hf.devices import make_current

T = TypeVar("T")


class Worker:
    """The one thread that runs a local model's jobs, in order.

    Cancelling a job, or closing the worker, stops the model at its next layer.
    """

    def __init__(self, model: Any) -> None:
        # Each thread starts on GPU 0, where every rank would then take memory.
        self._pool = ThreadPoolExecutor(
            1, "avdialog-model", initializer=make_current, initargs=(model.device,)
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
            with torch.inference_mode():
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
