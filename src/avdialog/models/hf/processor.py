"""Loading of a chat model's processor, from the checkpoint or else from its base."""

from typing import Any

from avdialog.base.errors import InputError
from avdialog.models.hf.checkpoint import Checkpoint
from avdialog.models.hf.sources import Source, Sources

_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "tokenizer.model", "vocab.json")
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_SET_BASE = 'set "base" to the model that it was trained from, or save that processor beside it.'


def loader_and_processor(sources: Sources, config: Any) -> tuple[Any, Any]:
    """Return the class that loads the weights, and the processor (a text model's tokenizer)."""
    import transformers as hf

    if type(config) in hf.MODEL_FOR_MULTIMODAL_LM_MAPPING:
        loader, processor = hf.AutoModelForMultimodalLM, _find_processor(sources, config)
    elif type(config) in hf.MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder:
        loader, processor = hf.AutoModelForCausalLM, _find_tokenizer(sources, config)
    else:
        raise InputError(
            f'{sources.weights.name} is a "{config.model_type}" model, which cannot chat.',
            'choose a chat model. A speech recogniser belongs under "hear" in a cascade.',
        )
    own = sources.target
    if not _has_any_file(own, _TOKENIZER_FILES) and (template := own.file("chat_template.jinja")):
        processor.chat_template = template.read_text(encoding="utf-8")
    return loader, processor


def _find_tokenizer(sources: Sources, config: Any) -> Any:
    return _load_tokenizer(_source_with(sources, _TOKENIZER_FILES, "tokenizer"), config)


def _load_tokenizer(source: Source, config: Any) -> Any:
    from transformers import AutoTokenizer

    # An adapter's folder has no configuration of its own.
    return Checkpoint(source, config).load(AutoTokenizer, config=config)


def _find_processor(sources: Sources, config: Any) -> Any:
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


def _source_with(sources: Sources, files: tuple[str, ...], what: str) -> Source:
    # Without its files, transformers builds an empty tokenizer and carries on.
    for source in (sources.target, sources.base):
        if source and _has_any_file(source, files):
            return source
    either = f", nor has {sources.base.name}" if sources.base else ""
    raise InputError(f"{sources.target.name} has no {what} files{either}.", _SET_BASE)


def _has_any_file(source: Source, files: tuple[str, ...]) -> bool:
    return any(source.file(name) for name in files)
