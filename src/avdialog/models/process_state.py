"""Restoring the state that a run shares with its caller: random numbers, logging and threads."""

import random
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np


@contextmanager
def restored_process_state() -> Iterator[None]:
    """Put back the global state of Python, NumPy and, if they are imported, torch and transformers.

    The block gets fresh random numbers. From the restored state, every run and every resumed part
    of one would draw the same samples, and repeats would not be independent.
    """
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed()
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        np.random.seed()
        if torch := sys.modules.get("torch"):
            _restore_torch_later(torch, stack)
        if "transformers" in sys.modules:
            from transformers.utils import logging

            stack.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_tqdm_hook(hook := logging.set_tqdm_hook(None))
            stack.callback(logging.set_tqdm_hook, hook)
        yield


def _restore_torch_later(torch: Any, stack: ExitStack) -> None:
    threads = torch.get_num_threads()
    stack.callback(lambda: torch.get_num_threads() == threads or torch.set_num_threads(threads))
    stack.callback(torch.set_rng_state, torch.get_rng_state())
    torch.default_generator.manual_seed(secrets.randbits(63))
    # A GPU that is not in use stays so: to start it takes memory, and breaks later forks.
    for gpus in (each for each in (torch.cuda, torch.xpu) if each.is_initialized()):
        stack.callback(gpus.set_device, gpus.current_device())
        stack.callback(gpus.set_rng_state_all, gpus.get_rng_state_all())
        for generator in gpus.default_generators:
            generator.manual_seed(secrets.randbits(63))
    if torch.backends.mps.is_available():
        stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        torch.mps.manual_seed(secrets.randbits(63))
