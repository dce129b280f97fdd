"""Evaluating a caller's torch model without leaving a trace on it."""

import copy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def evaluation_mode(model: Any) -> Iterator[None]:
    """Put a model in evaluation mode, and undo all that the block does to it but for its weights.

    Each module gets a copy of its attributes, and then its own back. That undoes what we change
    (hooks, classes, configuration), and what any model may cache (positions, rotary frequencies).
    """
    configs: dict[int, Any] = {}
    with ExitStack() as stack:
        if "torch._dynamo" in sys.modules:
            # Every new length would be compiled, and would use up the limit of recompilations.
            stack.enter_context(sys.modules["torch"].compiler.set_stance("force_eager"))
        for module in list(model.modules()):
            own = vars(module)
            stack.callback(_set_state, module, type(module), own)
            _set_state(module, type(module), _for_evaluation(own, configs))
        yield


def _set_state(module: Any, kind: type, attributes: dict[str, Any]) -> None:
    object.__setattr__(module, "__dict__", attributes)
    if type(module) is not kind:
        module.__class__ = kind


def _for_evaluation(own: dict[str, Any], configs: dict[int, Any]) -> dict[str, Any]:
    """Return a copy of a module's attributes that shares its weights."""
    from transformers import GenerationConfig, PreTrainedConfig

    attributes = dict(own)
    for name, value in own.items():
        if isinstance(value, PreTrainedConfig | GenerationConfig):
            attributes[name] = copy.deepcopy(value, configs)
        elif isinstance(value, dict | list | set):
            attributes[name] = copy.copy(value)
    for name in own["_non_persistent_buffers_set"]:
        if (buffer := own["_buffers"].get(name)) is not None:
            attributes["_buffers"][name] = buffer.clone()
    # Accelerate's mixed precision, which the saved checkpoint would not have.
    if "_original_forward" in own:
        attributes["forward"] = own["_original_forward"]
    # Not by `eval()`, in which some libraries merge adapters into the weights.
    attributes["training"] = False
    return attributes
