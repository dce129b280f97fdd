"""The `hf:` turn model, and what it shares with a transformers model in memory."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.base.writers import digest
from avdialog.models.base import ModelAdapter, Reply, Request, as_item_error
from avdialog.models.hf.batching import Batcher, BatchPlanner, BatchRow, limits_for
from avdialog.models.hf.checkpoint import Checkpoint, loader_and_processor, read_checkpoint
from avdialog.models.hf.devices import ModelWorker, pick_device
from avdialog.models.hf.generation import ReplyGenerator
from avdialog.models.hf.inputs import InputBuilder
from avdialog.models.hf.lora import LoraAdapter
from avdialog.models.hf.options import attention_options
from avdialog.models.hf.sources import ModelSources, find_sources
from avdialog.models.hf.talker import END_TOKENS, SavedTalker, Talker, thinker_config
from avdialog.models.hf.template import FIXED_DATE
from avdialog.models.inputs import decode_messages
from avdialog.models.loaded import load_once
from avdialog.models.settings import HFSettings

# The more requests there are to choose from, the less padding a batch needs.
_BATCHES_AHEAD = 4


class TransformersModel(ModelAdapter):
    """Base class of text, vision, audio and omni models. It answers once it has been started.

    Concurrent requests are batched, and `concurrency` is the largest batch.
    """

    is_local = True

    def __init__(
        self, settings: HFSettings, name: str, processor: Any, config: Any, talker: Talker | None
    ) -> None:
        self._settings, self._talker = settings, talker
        self._is_omni = thinker_config(config) is not None
        self._builder = InputBuilder(
            name, processor, config, settings.processor, omni=self._is_omni
        )
        stated = settings.capabilities
        super().__init__(replace(stated, takes=self._builder.discover(stated.takes)))
        if unsupported := sorted(set(settings.takes or ()) - self.takes):
            raise InputError(
                f"{name} cannot take {' or '.join(unsupported)}.",
                'remove that from "takes", or choose another model.',
            )
        if settings.interleave and not self._builder.can_interleave:
            raise InputError(
                f'{name} does not take both images and audio, as "interleave" needs.',
                'remove "interleave", or choose an omni model.',
            )

    def _start(self, model: Any, device: str, revision: str, *, trains: bool = False) -> None:
        """Begin to answer with these weights."""
        settings, builder = self._settings, self._builder
        ends = END_TOKENS if self._is_omni else ()
        self._generator = ReplyGenerator(model, builder.tokenizer, settings, ends, builder.turn_end)
        # These stay out of `facts`, which would refuse to resume runs begun before they had effect.
        reply_inputs = list(self._generator.marks)
        if builder.dated:
            reply_inputs.append(FIXED_DATE.isoformat())
        self.code = digest(reply_inputs) if reply_inputs else None
        self._facts = {"revision": revision, "dtype": str(model.dtype).removeprefix("torch.")}
        if "video" in self.takes:
            native = builder.native_video and not settings.interleave
            self._facts["video"] = "native" if native else "images"
        self._facts |= self._talker.facts if self._talker else {}
        self._builder_lock = Lock()
        self._worker = ModelWorker(model, trains=trains)
        limits = limits_for(device)
        self.concurrency = settings.batch_size or limits.rows
        self._batcher = Batcher(
            self._prepare, self._generate, self._worker, BatchPlanner(limits), self._max_batch_size
        )

    @property
    def window(self) -> int:
        return _BATCHES_AHEAD * self._max_batch_size()

    async def reply(self, request: Request) -> Reply:
        with as_item_error(self._settings.label):
            return await self._batcher.reply(request)

    def facts(self) -> dict[str, Any]:
        return dict(self._facts)

    async def close(self) -> None:
        self._batcher.close()
        await self._worker.close()

    def _max_batch_size(self) -> int:
        return self.concurrency if self._generator.batches else 1

    def _prepare(self, request: Request) -> BatchRow:
        talker = self._talker if request.speak else None
        messages, notes = talker.prompted(request.messages) if talker else (request.messages, ())
        conversation, sampling_notes = decode_messages(messages, self._settings)
        with self._builder_lock:
            row = self._builder.build(conversation)
        row = replace(
            row, notes=(*sampling_notes, *row.notes, *notes), on_partial=request.on_partial
        )
        if talker:
            row = replace(row, speak=True)
        # A schema would leave no room for the thinking that such a prompt has begun.
        elif request.schema and self._settings.structured and not row.thinking_prefix:
            row = replace(row, schema=request.schema)
        self._generator.max_reply_tokens(row)  # a prompt that is too long must not reach a batch
        return row

    def _generate(self, rows: Sequence[BatchRow]) -> list[Reply]:
        if not (self._talker and rows[0].speak):
            return self._generator.generate(rows)
        return [self._generator.speak(row, self._talker) for row in rows]


class HFModel(TransformersModel):
    """A model from the Hub or a folder. `__init__` loads it."""

    def __init__(self, settings: HFSettings) -> None:
        require_modules("torch", "A local model", "torch", "transformers", "accelerate")
        self._sources = sources = find_sources(settings)
        self._revision = revision = sources.revision()
        checkpoint = read_checkpoint(sources.weights)
        device = pick_device(settings.device)
        config = thinker_config(checkpoint.config) or checkpoint.config

        # Whatever can be refused without the weights is refused before they are downloaded.
        self._attention = attention = attention_options(settings.attention, device)
        adapter = LoraAdapter(sources.target) if sources.target.adapter_config else None
        self._unloaded_talker = talker = _talker(settings, checkpoint, adapter)
        loader, processor = loader_and_processor(sources, config)
        super().__init__(settings, checkpoint.name, processor, config, talker)

        on_cpu = device.partition(":")[0] == "cpu"
        dtype = "float32" if settings.dtype == "auto" and on_cpu else settings.dtype

        def load() -> Any:
            model = checkpoint.load_weights(loader, device, dtype, config, **attention)
            if adapter:
                adapter.apply(model, omni=self._is_omni)
            return model

        model = load_once(settings.model, (revision, device, dtype, attention), load)
        _check_unchanged(sources, revision)
        self._start(model, device, revision)

    def _generate(self, rows: Sequence[BatchRow]) -> list[Reply]:
        if rows[0].speak and (talker := self._unloaded_talker):
            talker.load(self._settings.model, self._generator.model, self._worker, self._attention)
            _check_unchanged(self._sources, self._revision)
            self._unloaded_talker = None
        return super()._generate(rows)


def _talker(
    settings: HFSettings, checkpoint: Checkpoint, adapter: LoraAdapter | None
) -> SavedTalker | None:
    if settings.voice is None:
        return None
    if adapter and adapter.adapts_speech:
        raise InputError(
            f"{settings.target} adapts the Talker too, and only the Thinker can take an adapter.",
            'merge it into its base model with peft, or remove "voice".',
        )
    return SavedTalker(checkpoint, settings.voice, settings.extra)


def _check_unchanged(sources: ModelSources, revision: str) -> None:
    if sources.revision() != revision:
        raise InputError(
            f"{sources.target.name} changed while it was loading.",
            "wait until it is saved, then repeat the command.",
        )
