"""Loading of LoRA adapters, with a check that every weight is applied."""

import re
from collections.abc import Callable
from typing import Any

from avdialog.base.errors import InputError, first_line
from avdialog.base.imports import require_modules
from avdialog.models.hf.sources import ModelSource, explain_load_errors
from avdialog.models.hf.talker import SPEECH_PARTS

_WRAPPER = "base_model.model."
_MERGE = "merge it into its base model with peft, and name the result."
_WRONG_BASE = 'set "base" to the model that it was trained on, or ' + _MERGE


class LoraAdapter:
    """A LoRA adapter. `__init__` reads its weights, which are small beside the base model's."""

    def __init__(self, source: ModelSource) -> None:
        require_modules("torch", "A LoRA adapter", "peft")
        from peft import PeftConfig, load_peft_weights

        self._name = source.name
        path = source.file("adapter_model.safetensors") or source.file("adapter_model.bin")
        if path is None:
            raise InputError(
                f"{self._name} has no adapter_model.safetensors.",
                "download or save the complete adapter again.",
            )
        with explain_load_errors(self._name):
            self._config = PeftConfig.from_pretrained(str(path.parent))
            self._weights = load_peft_weights(str(path.parent), device="cpu")
        # The other kinds need peft's own `generate`, and would do nothing here.
        if self._config.peft_type != "LORA" or self._config.alora_invocation_tokens:
            raise InputError(f"{self._name} is an adapter, but not a plain LoRA.", _MERGE)

    @property
    def adapts_speech(self) -> bool:
        return any(key.removeprefix(_WRAPPER).startswith(SPEECH_PARTS) for key in self._weights)

    def apply(self, model: Any, *, omni: bool) -> None:
        """Attach the adapter unmerged, since merging in 16 bits rounds small updates away."""
        from peft import PeftModel, set_peft_model_state_dict

        saved = {key.removeprefix(_WRAPPER): value for key, value in self._weights.items()}
        if omni:
            saved = {key: value for key, value in saved.items() if not key.startswith(SPEECH_PARTS)}
        if not any(".lora_" in key for key in saved):
            raise InputError(
                f"{self._name} has no LoRA weights for the model that writes text.",
                "check that this is the trained adapter, and that it was saved whole.",
            )
        rename = _key_renamer(model)
        self._retarget(model, list(saved), rename)
        try:
            report = set_peft_model_state_dict(
                PeftModel(model, self._config),
                {_WRAPPER + rename(key): value for key, value in saved.items()},
            )
        except (KeyError, RuntimeError, ValueError) as error:
            detail = " ".join(str(error).split())[:300] or first_line(error)
            raise InputError(
                f"{self._name} does not fit {type(model).__name__} ({detail}).", _WRONG_BASE
            ) from error
        unfilled = [key for key in report.missing_keys if ".lora_" in key]
        if unfit := [*report.unexpected_keys, *unfilled]:
            raise InputError(
                f"{self._name} does not fit {type(model).__name__}: {len(unfit)} of its weights "
                f"have no place or are missing, such as {unfit[0].removeprefix(_WRAPPER)}.",
                _WRONG_BASE,
            )
        model.eval()

    def _retarget(self, model: Any, keys: list[str], rename: Callable[[str], str]) -> None:
        """Make the configuration name modules as this model does."""
        from peft.utils.other import get_pattern_key

        config = self._config
        config.inference_mode = True
        config.base_model_name_or_path = model.name_or_path or None
        modules = {name for name, _ in model.named_modules()}
        if config.modules_to_save:
            config.modules_to_save = [
                name if any(each.endswith(name) for each in modules) else rename(name)
                for name in config.modules_to_save
            ]
        targets = {
            key.partition(".lora_")[0]: rename(key).partition(".lora_")[0]
            for key in keys
            if ".lora_" in key
        }
        # Experts are adapted as fused parameters, and peft converts those names itself.
        if config.target_parameters or not set(targets.values()) <= modules:
            return
        config.target_modules = "|".join(map(re.escape, targets.values()))
        config.exclude_modules = config.layers_to_transform = config.layers_pattern = None
        for field in ("rank_pattern", "alpha_pattern"):
            given = getattr(config, field) or {}
            patterns = {new: get_pattern_key(given, old) for old, new in targets.items()}
            setattr(
                config, field, {new: given[key] for new, key in patterns.items() if key in given}
            )


def _key_renamer(model: Any) -> Callable[[str], str]:
    """Return a function that maps saved names (`thinker.` prefix, older layouts) to `model`'s."""
    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import WeightRenaming, rename_source_key

    modules = {name for name, _ in model.named_modules()}
    rules = [
        rule for rule in get_model_conversion_mapping(model) if isinstance(rule, WeightRenaming)
    ]

    def rename(key: str) -> str:
        module = re.sub(r"\.(lora_.*|(base_layer\.)?(weight|bias))$", "", key)
        return key if module in modules else str(rename_source_key(key, rules, [])[0])

    return rename
