"""Validation of settings that transformers would ignore, substitute, or fail every item on."""

import copy
import inspect
import re
from collections.abc import Mapping
from typing import Any

from avdialog.base.errors import InputError, UnavailableError, first_line, unknown_name_error

_GROUPS = {
    "text_kwargs": "tokenizer",
    "images_kwargs": "image_processor",
    "videos_kwargs": "video_processor",
    "audio_kwargs": "feature_extractor",
}
# Options that avdialog sets itself, each with the setting that controls it, if there is one.
_RESERVED: dict[str, str | None] = {
    "fps": "fps",
    **dict.fromkeys(["num_frames", "do_sample_frames", "video_metadata"], "frames"),
    **dict.fromkeys(["max_new_tokens", "max_length"], "max_tokens"),
    **dict.fromkeys(["use_audio_in_video", "load_audio_from_video"], "takes"),
    **dict.fromkeys(["return_tensors", "truncation", "padding", "padding_side", "sampling_rate"]),
    **dict.fromkeys(["add_special_tokens", "sanitize_control_tokens", "add_generation_prompt"]),
    **dict.fromkeys(["num_return_sequences", "return_dict_in_generate", "messages"]),
}
# The type and minimum of each Talker option.
_TALKER: dict[str, tuple[type, float]] = {
    "talker_max_new_tokens": (int, 2),
    "talker_do_sample": (bool, 0),
    "talker_top_k": (int, 0),
    "talker_top_p": (float, 0),
    "talker_temperature": (float, 1e-6),
    "talker_repetition_penalty": (float, 1e-6),
}


def split_processor_options(
    given: Mapping[str, Any], processor: Any, template: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split the `processor` settings into call arguments and chat template variables."""
    top = _fields(getattr(processor, "valid_processor_kwargs", None))
    groups = {
        group: {*_fields(top[group]), *_fields(getattr(part, "valid_kwargs", None))}
        for group, attribute in _GROUPS.items()
        if group in top and (part := getattr(processor, attribute, None)) is not None
    }
    known = set(top).union(*groups.values()) - {"common_kwargs"}
    arguments, variables = {}, {}
    for key, value in given.items():
        if key not in known and key not in _RESERVED and key in re.findall(r"\w+", template):
            variables[key] = value
            continue
        _check("processor", key, known)
        if key in groups and isinstance(value, Mapping):
            for inner in value:
                _check(f"processor.{key}", inner, groups[key])
        arguments[key] = value
    return arguments, variables


def check_generate_options(given: Mapping[str, Any], model: Any) -> None:
    """Raise for an `[extra]` setting that `generate` would ignore or reject."""
    config = copy.deepcopy(model.generation_config)
    fields = {key for key in config.to_dict() if not key.startswith("_")}
    for key in given:
        _check("extra", key, fields | set(inspect.signature(model.forward).parameters))
    try:
        config.update(**given)
    except (TypeError, ValueError) as error:
        raise InputError(
            f'"extra" was refused ({first_line(error)}).', "correct that value."
        ) from error


def check_talker_options(given: Mapping[str, Any]) -> None:
    for key, value in given.items():
        _check("extra", key, {*_TALKER})
        kind, least = _TALKER[key]
        if type(value) not in (kind, int if kind is float else kind) or not value >= least:
            raise InputError(f'"extra" has {key} = {value!r}.', "correct that value.")


def attention_options(name: str | None, device: str) -> dict[str, str]:
    """Return `from_pretrained`'s attention argument, after checking that it is installed.

    transformers would replace a missing package with a kernel from the Hub.
    """
    if name is None:
        return {}

    from transformers import AttentionInterface, utils

    known = ["eager", *(key for key in AttentionInterface().valid_keys() if "|" not in key)]
    if name not in known:
        raise unknown_name_error('"attention"', name, known)
    if flash := re.fullmatch(r"flash_attention_(\d)", name):
        on_gpu = device == "auto" or device.startswith("cuda")
        if not (on_gpu and getattr(utils, f"is_flash_attn_{flash[1]}_available")()):
            raise UnavailableError(
                f'attention "{name}" needs FlashAttention {flash[1]} and a GPU, '
                + ("and it is not installed." if on_gpu else f'and the device is "{device}".'),
                'install flash-attn on a machine with a GPU, or set "attention" to "sdpa".',
            )
    return {"attn_implementation": name}


def _fields(typed_dict: Any) -> dict[str, Any]:
    return dict(getattr(typed_dict, "__annotations__", {}))


def _check(setting: str, key: str, known: set[str]) -> None:
    if key in _RESERVED:
        instead = f' and use "{_RESERVED[key]}"' if _RESERVED[key] else ""
        raise InputError(f'"{setting}" cannot set "{key}".', f"remove it{instead}.")
    if not known:
        raise InputError(f'this model has no "{setting}" setting "{key}".', "remove it.")
    if key not in known:
        raise unknown_name_error(f'"{setting}" setting', key, sorted(known - set(_RESERVED)))
