"""Loading of a checkpoint's configuration, weights and processor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from avdialog.base.errors import InputError
from avdialog.models.hf.devices import announce_loading, device_map_options, refuse_offload
from avdialog.models.hf.sources import ModelSource, ModelSources, explain_load_errors, find_source

_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "tokenizer.model", "vocab.json")
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_SET_BASE = 'set "base" to the model that it was trained from, or save that processor beside it.'


@dataclass(frozen=True)
class Checkpoint:
    """A model's files and its transformers configuration."""

    source: ModelSource
    config: Any

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def local(self) -> bool:
        return self.source.commit is None

    @cached_property
    def revision(self) -> str:
        """Return the Hub commit, or the digest of a local folder."""
        return self.source.revision()

    def load(self, loader: Any, **options: Any) -> Any:
        """Call `loader.from_pretrained` on this commit, never running the repository's code."""
        pinned = {} if self.local else {"revision": self.revision}
        with explain_load_errors(self.name):
            return loader.from_pretrained(self.name, trust_remote_code=False, **pinned, **options)

    def load_weights(
        self, loader: Any, device: str, dtype: str, config: Any = None, **options: Any
    ) -> Any:
        """Load the model on `device`, a result of `pick_device`. Raise if weights are missing."""
        announce_loading(self.name, device, dtype)
        model, report = self.load(
            loader,
            config=config or self.config,
            dtype=dtype,
            output_loading_info=True,
            # Otherwise the error only points at a log that is switched off.
            ignore_mismatched_sizes=True,
            **device_map_options(device),
            **options,
        )
        if device == "auto":
            refuse_offload(self.name, getattr(model, "hf_device_map", None) or {"": model.device})
        # transformers fills these with random numbers and carries on.
        absent = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
        if absent:
            raise InputError(
                f"{self.name}: {len(absent)} of the weights of {type(model).__name__} are missing "
                f"or have the wrong shape, such as {absent[0]}.",
                "download or save the complete checkpoint again.",
            )
        if device == "cpu":
            speed_up_on_cpu(model)
        return model.eval()


def speed_up_on_cpu(model: Any) -> None:
    """Have a model's linear layers use oneDNN, where that is faster."""
    from avdialog.models.hf import onednn

    if onednn.is_faster():
        onednn.use_onednn(model)


def open_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Read the configuration of a Hub id or a folder. No weights are fetched yet."""
    return read_checkpoint(find_source(name, revision))


def read_checkpoint(source: ModelSource) -> Checkpoint:
    """Read a source's configuration. Raise if it is an adapter."""
    if source.adapter_config:
        raise InputError(
            f"{source.name} is an adapter, which only a chat model can load.",
            "merge it into its base model, and name the result.",
        )

    from transformers import AutoConfig

    silence_transformers()
    with explain_load_errors(source.name):
        config = AutoConfig.from_pretrained(
            source.name, revision=source.commit, trust_remote_code=False
        )
    return Checkpoint(source, config)


def silence_transformers() -> None:
    """Silence the warnings and weight-loading bars of transformers."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    # `disable_progress_bar` would also hide the Hub's download bars, which are worth seeing.
    logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))


def loader_and_processor(sources: ModelSources, config: Any) -> tuple[Any, Any]:
    """Return the class that loads the weights, and the processor (a text model's tokenizer)."""
    import transformers as hf

    if type(config) in hf.MODEL_FOR_MULTIMODAL_LM_MAPPING:
        loader, processor = hf.AutoModelForMultimodalLM, _find_processor(sources, config)
    elif type(config) in hf.MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder:
        holder = _source_with(sources, _TOKENIZER_FILES, "tokenizer")
        loader, processor = hf.AutoModelForCausalLM, _load_tokenizer(holder, config)
    else:
        raise InputError(
            f'{sources.weights.name} is a "{config.model_type}" model, which cannot chat.',
            'choose a chat model. A speech recogniser belongs under "hear" in a cascade.',
        )
    own = sources.target
    if not _has_any_file(own, _TOKENIZER_FILES) and (template := own.file("chat_template.jinja")):
        processor.chat_template = template.read_text(encoding="utf-8")
    return loader, processor


def _load_tokenizer(source: ModelSource, config: Any) -> Any:
    from transformers import AutoTokenizer

    # An adapter's folder has no configuration of its own.
    return Checkpoint(source, config).load(AutoTokenizer, config=config)


def _find_processor(sources: ModelSources, config: Any) -> Any:
    from transformers import AutoProcessor, ProcessorMixin

    holder = _source_with(sources, _PROCESSOR_FILES, "processor")
    processor = (
        Checkpoint(holder, config).load(AutoProcessor)
        if _has_any_file(holder, _TOKENIZER_FILES)
        else None
    )
    # AutoProcessor falls back to a tokenizer, which would drop all images and audio.
    if not isinstance(processor, ProcessorMixin):
        raise InputError(
            f"{holder.name} has only a part of its processor.",
            "save the whole processor, with its tokenizer, into the same folder.",
        )
    if holder is not sources.target and _has_any_file(sources.target, _TOKENIZER_FILES):
        # Trainer often saves only the tokenizer, and training may have changed it.
        tokenizer = _load_tokenizer(sources.target, config)
        if tokenizer.chat_template not in (None, processor.tokenizer.chat_template):
            processor.chat_template = tokenizer.chat_template
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        processor.tokenizer = tokenizer
    processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
    return processor


def _source_with(sources: ModelSources, files: tuple[str, ...], what: str) -> ModelSource:
    # Without its files, transformers builds an empty tokenizer and carries on.
    for source in (sources.target, sources.base):
        if source and _has_any_file(source, files):
            return source
    either = f", nor has {sources.base.name}" if sources.base else ""
    raise InputError(f"{sources.target.name} has no {what} files{either}.", _SET_BASE)


def _has_any_file(source: ModelSource, files: tuple[str, ...]) -> bool:
    return any(source.file(name) for name in files)
