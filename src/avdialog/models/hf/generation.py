"""Runs `generate` on a batch, and reads the replies out of its tokens."""

import copy
from collections.abc import Iterable
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.models.hf.inputs import Batch
from avdialog.models.hf.options import check_generate_options
from avdialog.models.settings import HFSettings
from avdialog.models.turn import Reply
from avdialog.scoring.answers import split_thinking

DEFAULT_MAX_TOKENS = 1024


class Generator:
    def __init__(
        self, model: Any, tokenizer: Any, settings: HFSettings, end_tokens: Iterable[str] = ()
    ) -> None:
        self.model = model
        # The original is in use on another thread, building the next request.
        self._tokenizer = tokenizer = copy.deepcopy(tokenizer)
        self._max_tokens = settings.max_tokens or DEFAULT_MAX_TOKENS
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        added = tokenizer.added_tokens_decoder
        self._hidden = {
            number
            for number, token in added.items()
            if token.special and token.content not in ("<think>", "</think>")
        }
        ends = {
            *_listed(model.generation_config.eos_token_id),
            *_listed(tokenizer.eos_token_id),
            *(number for number, token in added.items() if token.content in end_tokens),
        }
        self._options: dict[str, Any] = {
            "do_sample": False,
            "num_beams": 1,
            "eos_token_id": sorted(ends) or None,
            "pad_token_id": tokenizer.pad_token_id,
        }
        if settings.temperature:
            # Some checkpoints ship `top_k` = 1, which would make the temperature do nothing.
            self._options.update(
                do_sample=True, temperature=settings.temperature, top_k=0, top_p=1.0
            )
        self._options |= settings.extra
        check_generate_options(self._options, model)
        if "stop_strings" in self._options:
            self._options["tokenizer"] = tokenizer

    def generate(self, batch: Batch) -> list[Reply]:
        width = batch.inputs["input_ids"].shape[1]
        limit = self._max_tokens
        if self._context:
            if width >= self._context:
                raise ItemError(
                    f"the prompt has {width:,} tokens, and the model's context holds "
                    f'{self._context:,}. Lower "frames" or "max_side", or shorten the input.'
                )
            limit = min(limit, self._context - width)
        output = self.model.generate(
            **{key: self._placed(value) for key, value in batch.inputs.items()},
            **self._options,
            max_new_tokens=limit,
            return_dict_in_generate=False,
        )
        start = 1 if self.model.config.is_encoder_decoder else width
        return [
            self._reply(batch, row, tokens, limit)
            for row, tokens in enumerate(output[:, start:].tolist())
        ]

    def _placed(self, value: Any) -> Any:
        import torch

        if not torch.is_tensor(value):
            return value
        # Frame timings, the only flat floats, would lose precision in bfloat16.
        cast = value.is_floating_point() and value.ndim > 1
        return value.to(self.model.device, self.model.dtype if cast else value.dtype)

    def _reply(self, batch: Batch, row: int, tokens: list[int], limit: int) -> Reply:
        ends = _listed(self._options["eos_token_id"])
        end = next((at for at, token in enumerate(tokens) if token in ends), None)
        text = self._tokenizer.decode([t for t in tokens[:end] if t not in self._hidden])
        if batch.prompts[row].rstrip().endswith("<think>"):
            text = "<think>" + text
        thinking, answer = split_thinking(text)
        return Reply(
            answer.strip(),
            cut_off=end is None and len(tokens) >= limit,
            thinking=thinking,
            usage={
                "input_tokens": int(batch.inputs["attention_mask"][row].sum()),
                "output_tokens": len(tokens) if end is None else end + 1,
            },
            notes=batch.notes[row],
        )


def _listed(ids: int | list[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else list(ids or [])
