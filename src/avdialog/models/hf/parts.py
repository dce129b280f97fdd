"""A transformers model in memory, out of its wrappers. No other kind of model imports torch."""

import copy
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.models.hf.weights_digest import model_digest

_SAVE_IT = 'save a checkpoint, and evaluate that with "hf:PATH" or `avdialog sweep`.'


def is_processor(value: Any) -> bool:
    """Return whether `value` is a processor or a tokenizer of transformers."""
    return _inherits(value, "ProcessorMixin", "PreTrainedTokenizerBase")


def is_transformers_model(value: Any) -> bool:
    """Return whether `value` is a transformers model, perhaps in wrappers."""
    torch = sys.modules.get("torch")
    if not (torch and "transformers" in sys.modules and isinstance(value, torch.nn.Module)):
        return False
    return _inherits(_unwrapped(value), "PreTrainedModel", "PeftModel", "PeftMixedModel")


@dataclass(frozen=True, eq=False, repr=False)
class ModelParts:
    """The caller's model, and a copy of its processor."""

    #: The outermost module that is no mere wrapper: `base`, or the PEFT model around it.
    root: Any
    #: The transformers model, with any adapter's layers in it.
    base: Any
    processor: Any

    @classmethod
    def of(cls, model: Any, processor: Any) -> "ModelParts":
        """Unwrap a model. Raise if it cannot chat, or if this process lacks some of its weights."""
        _check_weights_are_here(model)
        root = _unwrapped(model)
        base = _base_of(root)
        name = type(base).__name__
        if not base.can_generate():
            raise InputError(
                f"{name} cannot generate text.",
                "load it with AutoModelForCausalLM or AutoModelForMultimodalLM.",
            )
        if not is_processor(processor):
            given = "no processor" if processor is None else f"a {type(processor).__name__}"
            raise InputError(
                f"{name} needs its processor or tokenizer, and came with {given}.",
                "give (model, processor) as the model, or processor=; to a Trainer, give "
                "processing_class=.",
            )
        # Even a call changes a tokenizer: it sets its padding and truncation.
        processor = copy.deepcopy(processor)
        tokenizer = getattr(processor, "tokenizer", processor)
        processor.chat_template = processor.chat_template or tokenizer.chat_template
        return cls(root, base, processor)

    @property
    def name(self) -> str:
        """The name of the checkpoint that it was loaded from, or else of its class."""
        return PurePath(self.base.name_or_path or "").name or type(self.base).__name__

    @cached_property
    def revision(self) -> str:
        """A digest of all that decides its replies, as it was at the first use of this."""
        return model_digest(self.root, self.base, self.processor)

    @property
    def has_media_processor(self) -> bool:
        """Whether the processor takes media, if the model has an encoder for any."""
        import transformers

        config = self.base.config
        has_encoder = type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING or any(
            getattr(config, f"{kind}_config", None) for kind in ("vision", "audio")
        )
        return isinstance(self.processor, transformers.ProcessorMixin) or not has_encoder

    @property
    def needs_peft_generate(self) -> bool:
        """Whether an adapter acts outside the layers, so that only PEFT's `generate` applies it."""
        return self.root is not self.base and any(
            config.is_prompt_learning
            or config.peft_type in ("XLORA", "POLY")
            or getattr(config, "alora_invocation_tokens", None)
            for config in self.root.peft_config.values()
        )


def _inherits(value: Any, *names: str) -> bool:
    """Test for a base class by its name, since importing it may take seconds."""
    return any(kind.__name__ in names for kind in type(value).__mro__)


def _unwrapped(model: Any) -> Any:
    """Return a model without what `torch.compile`, DDP or DeepSpeed put around it."""
    require_modules("torch", "A model in memory", "accelerate")
    from accelerate.utils import extract_model_from_parallel

    while (inner := extract_model_from_parallel(model, keep_torch_compile=False)) is not model:
        model = inner
    return model


def _base_of(root: Any) -> Any:
    if _inherits(root, "PeftMixedModel"):
        return _unwrapped(root.base_model.model)
    return _unwrapped(root.get_base_model()) if _inherits(root, "PeftModel") else root


def _check_weights_are_here(model: Any) -> None:
    """Raise for sharded weights: each forward pass would be collective, and ranks' work differs."""
    name = type(_base_of(_unwrapped(model))).__name__
    weights = list(model.parameters())
    if any(
        _inherits(module, "FullyShardedDataParallel", "FSDPModule")
        or vars(module).get("_is_fsdp_managed_module")
        for module in model.modules()
    ) or any(_inherits(each, "DTensor") or hasattr(each, "ds_id") for each in weights):
        raise InputError(
            f"the weights of {name} are sharded (FSDP, ZeRO-3 or tensor parallelism), so no "
            "process can run it alone.",
            _SAVE_IT,
        )
    if any(each.is_meta for each in weights):
        raise InputError(
            f"some weights of {name} are not in memory: they are offloaded, or were never loaded.",
            _SAVE_IT,
        )
