"""The `hf:` turn model."""

import asyncio
from threading import Lock
from typing import Any

from avdialog.base.errors import InputError, ItemError, first_line
from avdialog.base.extras import require
from avdialog.models.decoded import decode_messages
from avdialog.models.hf import omni
from avdialog.models.hf.checkpoint import Checkpoint, open_checkpoint, pick_device
from avdialog.models.hf.generation import Generator
from avdialog.models.hf.inputs import Batch, InputBuilder
from avdialog.models.hf.worker import Worker
from avdialog.models.settings import HFSettings
from avdialog.models.turn import ALL_KINDS, Reply, Request, TurnModel


class HFModel(TurnModel):
    """A text, vision, audio or omni model from the Hub or a folder. Constructing it loads it."""

    # One request is decoded while the one before it generates.
    concurrency = 2

    def __init__(self, settings: HFSettings) -> None:
        require("torch", "A local model", "torch", "transformers", "accelerate")
        self._settings = settings
        checkpoint = open_checkpoint(settings.target, settings.revision)
        device = pick_device(settings.device)
        thinker = omni.thinker_config(checkpoint.config)
        config = thinker or checkpoint.config

        # Whatever can be refused without the weights is refused before they are downloaded.
        loader, processor = _loader_and_processor(checkpoint, config)
        self._builder = InputBuilder(
            checkpoint.name, processor, config, settings.processor, omni=thinker is not None
        )
        self.takes = self._builder.discover(ALL_KINDS if settings.takes is None else settings.takes)
        if lacking := sorted(set(settings.takes or ()) - self.takes):
            raise InputError(
                f"{checkpoint.name} cannot take {' or '.join(lacking)}.",
                'remove that from "takes", or choose another model.',
            )

        on_cpu = device.partition(":")[0] == "cpu"
        dtype = "float32" if settings.dtype == "auto" and on_cpu else settings.dtype
        model = checkpoint.load_weights(loader, device, dtype, config)
        self._generator = Generator(
            model, self._builder.tokenizer, settings, omni.END_TOKENS if thinker else ()
        )
        self._facts = {
            "revision": checkpoint.revision,
            "dtype": str(model.dtype).removeprefix("torch."),
        }
        if "video" in self.takes:
            self._facts["video"] = "native" if self._builder.native_video else "images"
        self._building = Lock()
        self._worker = Worker(model)

    async def reply(self, request: Request) -> Reply:
        try:
            batch = await asyncio.to_thread(self._prepare, request)
            [reply] = await self._worker.run(lambda: self._generator.generate(batch))
        except (ItemError, InputError):
            raise
        except Exception as error:
            raise ItemError(f"{self._settings.label} failed: {first_line(error)}") from error
        return reply

    def facts(self) -> dict[str, Any]:
        return dict(self._facts)

    async def close(self) -> None:
        await self._worker.close()

    def _prepare(self, request: Request) -> Batch:
        conversation = decode_messages(request.messages, self._settings)
        with self._building:
            return self._builder.build([conversation])


def _loader_and_processor(checkpoint: Checkpoint, config: Any) -> tuple[Any, Any]:
    import transformers

    if type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING:
        processor = checkpoint.load(transformers.AutoProcessor)
        # AutoProcessor settles for a tokenizer, which would turn the model blind and deaf.
        if not isinstance(processor, transformers.ProcessorMixin):
            raise InputError(
                f"{checkpoint.name} is a multimodal model without a processor.",
                "save the base model's processor into the same folder.",
            )
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        return transformers.AutoModelForMultimodalLM, processor
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder:
        return transformers.AutoModelForCausalLM, checkpoint.load(transformers.AutoTokenizer)
    raise InputError(
        f'{checkpoint.name} is a "{config.model_type}" model, which cannot chat.',
        'choose a chat model. A speech recogniser belongs under "hear" in a cascade.',
    )
