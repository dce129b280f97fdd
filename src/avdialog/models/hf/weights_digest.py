"""The revision of a transformers model in memory: a digest of all that decides its replies."""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

from avdialog.base.concurrency import parallel_map
from avdialog.base.writers import digest

#: The bytes that one thread copies from a GPU and hashes at a time. This size enters digests.
_PIECE = 32 << 20
#: Settings that saving, loading or training changes, and that decide no reply.
_INCIDENTAL = {
    *("architectures", "dtype", "transformers_version", "use_cache"),
    *("gradient_checkpointing", "output_attentions", "output_hidden_states"),
    *("auto_mapping", "base_model_name_or_path", "inference_mode", "peft_version", "revision"),
}
#: Where PEFT and transformers keep which of a layer's adapters act, and how strongly.
_ADAPTER_STATE = (
    *("_active_adapter", "active_adapter", "merged_adapters", "scaling"),
    *("_disable_adapters", "_adapters_disabled"),
)
#: What `torch.compile` and activation checkpointing put into the names of the modules in them.
_WRAPPERS = ("_orig_mod.", "_checkpoint_wrapped_module.")


def model_digest(root: Any, base: Any, processor: Any) -> str:
    """Return a digest of weights, adapters, configuration and processor, on whatever device.

    Every byte is read on each call, since nothing records an edit through `.data`.
    """
    settings = {
        "model": base.config.to_dict(),
        "generation": getattr(base, "thinker", base).generation_config.to_dict(),
        "adapters": {name: c.to_dict() for name, c in getattr(root, "peft_config", {}).items()},
        "layers": dict(_adapter_states(root)),
    }
    about = json.dumps([_plain(settings), _describe_processor(processor)], sort_keys=True)
    weights = sorted(_weights(root, base).items())
    pieces = (piece for name, value in weights for piece in _pieces(name, value))
    return digest([about, *parallel_map(_hash_piece, pieces)])


def _weights(root: Any, base: Any) -> dict[str, Any]:
    # Only the state dict has a quantised layer's scales, and it lacks some buffers.
    found = {**root.state_dict(), **dict(root.named_parameters()), **dict(root.named_buffers())}
    for path, module in root.named_modules():
        # These rotary frequencies follow the last input's length.
        if any(kind in str(vars(module).get("rope_type")) for kind in ("dynamic", "longrope")):
            for name in (name for name in module._buffers if "original" not in name):
                found.pop(f"{path}.{name}", None)
    found["voices"] = getattr(base, "speaker_map", None)
    return {_without_wrappers(name): value for name, value in found.items()}


def _without_wrappers(name: str) -> str:
    for wrapper in _WRAPPERS:
        name = name.replace(wrapper, "")
    return name


def _pieces(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the parts of a state dict's value: a description, and any bytes as a tensor."""
    import torch

    if isinstance(value, Mapping | tuple | list):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _pieces(f"{name}.{key}", inner)
    elif not torch.is_tensor(value):
        yield f"{name} {value!r}", None
    elif hasattr(value, "__tensor_flatten__"):  # as torchao's quantised weights are
        for inner in value.__tensor_flatten__()[0]:
            yield from _pieces(f"{name}.{inner}", getattr(value, inner))
    else:
        about, plain = f"{name} {value.dtype} {tuple(value.shape)}", value.data
        plain = plain.dequantize() if plain.is_quantized else plain.to_dense()
        flat = plain.contiguous().as_strided((plain.numel(),), (1,))
        for piece in flat.split(_PIECE // flat.element_size()):
            yield about, piece


def _hash_piece(piece: tuple[str, Any]) -> str:
    import torch

    about, tensor = piece
    hashed = sha256(about.encode())
    if tensor is not None and tensor.numel():
        hashed.update(tensor.cpu().view(torch.uint8).numpy())
    return hashed.hexdigest()


def _adapter_states(root: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    for path, module in root.named_modules():
        if state := {name: vars(module)[name] for name in _ADAPTER_STATE if name in vars(module)}:
            # PEFT writes one active adapter as a name, or as a list of it.
            listed = {name: [v] if isinstance(v, str) else v for name, v in state.items()}
            yield _without_wrappers(f"{path}."), {"state": list(listed.items())}


def _describe_processor(processor: Any) -> list[Any]:
    tokenizer = getattr(processor, "tokenizer", processor)
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        # They are only what the last call asked for.
        backend.no_padding()
        backend.no_truncation()
    options = ("bos_token", "eos_token", "clean_up_tokenization_spaces", "split_special_tokens")
    return [
        backend.to_str() if backend else tokenizer.get_vocab(),
        [str(getattr(tokenizer, name, None)) for name in options],
        processor.chat_template,
        None if processor is tokenizer else _plain(json.loads(processor.to_json_string())),
    ]


def _plain(value: Any) -> Any:
    """Return settings as JSON values, without those that are private, unset or incidental."""
    if isinstance(value, Mapping):
        return {
            str(key): _plain(inner)
            for key, inner in value.items()
            if not (inner is None or key in _INCIDENTAL or str(key).startswith("_"))
        }
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else str(value)
