"""Models that the caller holds in memory: telling their kind, and leaving them as they were."""

import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.models.hf.parts import ModelParts, is_processor, is_transformers_model
from avdialog.models.hf.restore import evaluation_mode
from avdialog.models.process_state import restored_process_state
from avdialog.models.python.factory import definition_of, is_duplex, stated_revision
from avdialog.models.python.interface import DuplexModel, TurnModel
from avdialog.models.registry import table_settings
from avdialog.models.settings import (
    IN_MEMORY,
    HFInMemorySettings,
    InMemorySettings,
    PythonInMemorySettings,
)

_WHERE = "model_settings"
_KINDS = (
    'give a spec such as "hf:PATH", a function of the messages, a TurnModel, or a transformers '
    "model and its processor as (model, processor)."
)
#: The settings that say how to load a model.
_LOADING = ("model", "device", "dtype", "base", "options")


def resolve_model(
    model: Any, processor: Any = None, values: Mapping[str, Any] | None = None
) -> Location | InMemorySettings:
    """Return a spec or a path as it is, and the settings of a model in memory.

    `values` is the table of its model file.
    """
    if isinstance(model, str | os.PathLike):
        if processor is not None or values:
            raise InputError(
                f'processor and model_settings are for a model in memory, not for "{model}".',
                "leave them out, and write any settings in a model file.",
            )
        return model
    if _is_pair(model):
        if processor is not None:
            raise InputError("the processor is given twice.", "leave out processor=.")
        model, processor = model[::-1] if is_processor(model[0]) else model
    if isinstance(model, ModelParts):
        return _transformers_settings(model, values)
    if is_transformers_model(model) and not isinstance(model, TurnModel | DuplexModel):
        return _transformers_settings(ModelParts.of(model, processor), values)
    _check_callable(model)
    if processor is not None:
        raise InputError(
            f"a processor goes with a transformers model, and {_name_of(model)} is none.",
            "leave it out: a function or a TurnModel gets the messages themselves.",
        )
    return _python_settings(model, values)


@contextmanager
def borrowed(model: object) -> Iterator[None]:
    """Let a run use what `resolve_model` returned, and then undo all that the run changed."""
    with ExitStack() as stack:
        if isinstance(model, InMemorySettings):
            stack.enter_context(restored_process_state())
        if isinstance(model, HFInMemorySettings):
            stack.enter_context(evaluation_mode(model.instance.root))
        yield


def _is_pair(model: Any) -> bool:
    """Return whether this is meant as a model with its processor."""
    if not (isinstance(model, tuple | list) and len(model) == 2):
        return False
    return any(is_processor(each) or is_transformers_model(each) for each in model)


def _transformers_settings(parts: ModelParts, values: Mapping[str, Any] | None) -> InMemorySettings:
    settings = table_settings(HFInMemorySettings, _table(type(parts.base).__name__, values), _WHERE)
    if settings.revision is not None:
        raise InputError(
            f'{_WHERE}: the "revision" of a transformers model is a digest of its weights.',
            'remove it. "name" is what reports call the model.',
        )
    if not parts.has_media_processor and settings.takes != ():
        raise InputError(
            f"{parts.name} sees or hears, and with only a tokenizer it would get no media.",
            'give its processor, from AutoProcessor, or set "takes" to [] in model_settings.',
        )
    # Trained weights must not pass for the model that they started from.
    name = settings.name or f"{parts.name}@{parts.revision[:8]}"
    return settings.model_copy(update={"revision": parts.revision, "name": name}).holding(parts)


def _python_settings(instance: Any, values: Mapping[str, Any] | None) -> InMemorySettings:
    table = _table(_name_of(instance), values)
    if isinstance(table.get("revision"), int):  # such as a step
        table["revision"] = str(table["revision"])
    settings = table_settings(PythonInMemorySettings, table, _WHERE).holding(instance)
    own, given = stated_revision(instance), (settings.revision or "").strip()
    if own and given and own != given:
        raise InputError(
            f'{settings.model} states the revision "{own}", and {_WHERE} "{given}".', "keep one."
        )
    if not (own or given):
        return settings.unstated()
    return settings.model_copy(update={"revision": own or given})


def _table(name: str, values: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(values, Mapping | None):
        raise InputError(
            f"{_WHERE} is {type(values).__name__}.", 'make it a dict, such as {"max_tokens": 64}.'
        )
    table = {str(key): value for key, value in (values or {}).items()}
    for key in table:
        if key.strip().lower() in _LOADING:
            raise InputError(
                f'{_WHERE}: "{key}" is for loading a model, and one in memory is used as it is.',
                "remove it.",
            )
    return {**table, "model": IN_MEMORY + name}


def _name_of(instance: Any) -> str:
    return str(definition_of(instance).__qualname__).rpartition("<locals>.")[2]


def _check_callable(model: Any) -> None:
    """Raise unless `model` can be given messages or streams."""
    if isinstance(model, type):
        raise InputError(f"the model is the class {model.__name__}.", "give an instance of it.")
    if isinstance(model, TurnModel | DuplexModel):
        return
    name = _name_of(model)
    if is_processor(model):
        raise InputError(f"the model is a {name}, which is a processor.", _KINDS)
    if (pipelines := sys.modules.get("transformers.pipelines")) and isinstance(
        model, pipelines.Pipeline
    ):
        raise InputError(
            f"the model is a {name}.", "give (pipe.model, pipe.processor or pipe.tokenizer)."
        )
    if is_duplex(model):
        return
    if (torch := sys.modules.get("torch")) and isinstance(model, torch.nn.Module):
        raise InputError(
            f"{name} is a torch module, and no transformers model.",
            "give a function that calls it, from the messages to text, or make it a TurnModel.",
        )
    if not callable(model):
        raise InputError(f"the model is of type {name}, which cannot answer messages.", _KINDS)
    try:
        inspect.signature(model).bind([])
    except ValueError:  # compiled code may have no signature
        pass
    except TypeError as error:
        raise InputError(
            f"{name} cannot be called with the messages alone ({error}).",
            "give a function of one argument. If this is a factory, give what it returns.",
        ) from None
