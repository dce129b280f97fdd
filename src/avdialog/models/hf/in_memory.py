"""The adapter for a transformers model that the caller holds."""

from avdialog.models.hf.checkpoint import silence_transformers, speed_up_on_cpu
from avdialog.models.hf.model import TransformersModel
from avdialog.models.hf.options import attention_options
from avdialog.models.hf.parts import ModelParts
from avdialog.models.hf.talker import InMemoryTalker, thinker_config
from avdialog.models.settings import HFInMemorySettings


class InMemoryModel(TransformersModel):
    """A model on its own device, in its own precision.

    It changes that model as `hf:` changes its own, so open it only inside `borrowed`.
    """

    def __init__(self, settings: HFInMemorySettings) -> None:
        silence_transformers()
        parts: ModelParts = settings.instance
        whole = parts.base
        model = getattr(whole, "thinker", whole) if thinker_config(whole.config) else whole
        device = str(model.get_input_embeddings().weight.device)
        talker = None
        if settings.voice:
            talker = InMemoryTalker(parts.name, whole, settings.voice, settings.extra)
        super().__init__(settings, parts.name, parts.processor, model.config, talker)

        if attention_options(settings.attention, device):
            model.set_attn_implementation(settings.attention)
        # Training often turns it off, and each token would then cost a whole prompt.
        model.generation_config.use_cache = True
        if device == "cpu":
            speed_up_on_cpu(whole)
        generates = parts.root if parts.needs_peft_generate else model
        self._start(generates, device, parts.revision, trains=True)
        # Padding would come between a learnt prompt and the question.
        self._generator.batches &= not parts.needs_peft_generate
        if talker:
            talker.attach(whole, model, self._worker)
