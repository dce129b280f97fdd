"""Batched calls of `generate`, with optional JSON Schema constraints, and reply decoding."""

import copy
import inspect
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from avdialog.base.errors import ContextLengthError, InputError, ItemError, first_line
from avdialog.models.base import Reply
from avdialog.models.hf.batching import BatchRow, collate
from avdialog.models.hf.options import check_generate_options
from avdialog.models.hf.talker import TALKER_PREFIX, Talker
from avdialog.models.settings import HFSettings
from avdialog.models.waveform import NO_SPEECH
from avdialog.scoring.replies import THINKING_TOKENS

#: A small model may never close a string by itself, and would be cut off with no verdict.
_MAX_STRING_CHARS = 400
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}

_DEFAULT_MAX_TOKENS = 1024
# Options that are affected by padding or other rows. Any value but this one disables batching.
_UNBATCHED = {
    "num_beams": 1,
    "min_length": 0,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "guidance_scale": 1,
    "penalty_alpha": 0,
    "token_healing": False,
    "use_mtp": False,
    **dict.fromkeys(["forced_eos_token_id", "max_time", "dola_layers", "watermarking_config"]),
    **dict.fromkeys(["prompt_lookup_num_tokens", "assistant_early_exit"]),
}


class _SchemaConstraints:
    """Builds logits processors that constrain one model's replies to JSON Schemas."""

    def __init__(self, tokenizer: Any, ends: Sequence[int]) -> None:
        self._tokenizer, self._ends = tokenizer, list(ends)
        self._vocabulary = lru_cache(maxsize=1)(self._read_vocabulary)

    def processor(self, schemas: Sequence[Mapping[str, Any] | None]) -> Any:
        """Return the logits processor for a batch. `schemas` has one entry for each row."""
        matchers: dict[int, Any] = {}

        def process(input_ids: Any, scores: Any) -> Any:
            import torch

            for row, schema in ((row, each) for row, each in enumerate(schemas) if each):
                if row not in matchers:
                    matchers[row] = self._matcher(schema, scores.shape[1])
                elif not matchers[row].is_stopped():
                    matchers[row].consume_token(int(input_ids[row, -1]))
                if matchers[row].is_error():
                    raise ItemError(f"the JSON Schema cannot be kept: {matchers[row].get_error()}")
                masked = np.frombuffer(matchers[row].compute_logit_bias(), np.uint8) == 0
                scores[row, torch.from_numpy(masked[: scores.shape[1]]).to(scores.device)] = -np.inf
            return scores

        return process

    def _matcher(self, schema: Mapping[str, Any], size: int) -> Any:
        from llguidance import LLMatcher

        text = json.dumps({**_with_max_lengths(schema), "x-guidance": _LAYOUT})
        return LLMatcher(self._vocabulary(size), LLMatcher.grammar_from_json_schema(text))

    def _read_vocabulary(self, size: int) -> Any:
        try:
            from llguidance.hf import from_tokenizer

            return from_tokenizer(self._tokenizer, max(size, len(self._tokenizer)), self._ends)
        except (ImportError, ValueError) as error:
            raise InputError(
                f"this model cannot be held to a JSON Schema ({first_line(error)}).",
                "write structured = false in its model file.",
            ) from error


def _with_max_lengths(schema: Mapping[str, Any]) -> dict[str, Any]:
    if schema.get("type") == "string":
        return {"maxLength": _MAX_STRING_CHARS, **schema}
    inner = {name: _with_max_lengths(each) for name, each in schema.get("properties", {}).items()}
    limited = {**schema, "properties": inner} if inner else dict(schema)
    if "items" in schema:
        limited["items"] = _with_max_lengths(schema["items"])
    return limited


class ReplyGenerator:
    """Runs a loaded model's `generate` on batches, and decodes the replies."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        settings: HFSettings,
        end_tokens: Iterable[str] = (),
        turn_end: str | None = None,
    ) -> None:
        self.model = model
        # The original is in use on another thread, building the next request.
        self._tokenizer = tokenizer = copy.deepcopy(tokenizer)
        self._max_tokens = settings.max_tokens or _DEFAULT_MAX_TOKENS
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        added = tokenizer.added_tokens_decoder
        special = {number: token.content for number, token in added.items() if token.special}
        self._hidden = {number for number, mark in special.items() if mark not in THINKING_TOKENS}
        ends = {
            *_as_list(model.generation_config.eos_token_id),
            *_as_list(tokenizer.eos_token_id),
            *(number for number, token in added.items() if token.content in end_tokens),
        }
        listed = {*ends}
        own = {number for number, token in added.items() if token.content == turn_end}
        ends |= own
        #: The end-of-turn marker, if it takes several tokens.
        self._end_text = None if own else turn_end
        #: Markers that it acts on besides the listed end tokens and <think>. They affect replies.
        self.marks = sorted(
            {special[n] for n in special.keys() - self._hidden - ends} - {"<think>", "</think>"}
            | ({turn_end} if turn_end and not (own and own <= listed) else set())
        )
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
        self._options |= {
            key: value
            for key, value in settings.extra.items()
            if not (end_tokens and key.startswith(TALKER_PREFIX))
        }
        check_generate_options(self._options, model)
        chosen = model.generation_config.to_dict() | self._options
        self._stop_strings = chosen.get("stop_strings")
        if self._stop_strings:
            self._options["tokenizer"] = tokenizer
        self._schemas = _SchemaConstraints(tokenizer, sorted(ends))
        speculative = ("prompt_lookup_num_tokens", "assistant_early_exit", "use_mtp")
        self._never_backtracks = chosen["num_beams"] == 1 and not any(map(chosen.get, speculative))
        #: Whether a row's reply is the same in a batch as alone.
        self.batches = not model.config.is_encoder_decoder and all(
            chosen.get(key) in (None, default) for key, default in _UNBATCHED.items()
        )
        # A model that spans GPUs passes its inputs on from its first layer.
        self._device = model.get_input_embeddings().weight.device
        if self.batches and "logits_to_keep" not in inspect.signature(model.forward).parameters:
            _score_only_the_last_token(model)

    def max_reply_tokens(self, row: BatchRow) -> int:
        """Return the token limit of a row's reply. Raise if the prompt fills the context."""
        if not self._context:
            return self._max_tokens
        if row.length >= self._context:
            raise ContextLengthError(
                f"the prompt has {row.length:,} tokens, and the model's context holds "
                f'{self._context:,}. Lower "frames" (with "fps", "max_frames") or "max_side", or '
                "shorten the input."
            )
        return min(self._max_tokens, int(self._context) - row.length)

    def generate(self, rows: Sequence[BatchRow]) -> list[Reply]:
        from transformers import LogitsProcessorList, StoppingCriteriaList, StopStringCriteria

        inputs = collate(rows, self._tokenizer.pad_token_id)
        width = inputs["input_ids"].shape[1]
        start = 1 if self.model.config.is_encoder_decoder else width
        limits = [self.max_reply_tokens(row) for row in rows]
        strings = self._stop_strings and StopStringCriteria(self._tokenizer, self._stop_strings)
        ends = _RowEnds(width, limits, [*filter(None, [strings]), *self._text_end_criteria(width)])
        # Beam search and speculative decoding backtrack, which a grammar matcher cannot follow.
        schemas = [row.schema if self._never_backtracks else None for row in rows]
        processors = [self._schemas.processor(schemas)] if any(schemas) else []
        criteria: list[Any] = [ends] if len(rows) > 1 or self._end_text else []
        if self._never_backtracks and any(row.on_partial for row in rows):
            criteria.append(partial(self._report_partials, rows, start, ends))
        output = self.model.generate(
            **{key: self._to_device(value) for key, value in inputs.items()},
            **self._options,
            max_new_tokens=max(limits),
            logits_processor=LogitsProcessorList(processors),
            stopping_criteria=StoppingCriteriaList(criteria),
            return_dict_in_generate=False,
        )
        written = output[:, start:].tolist()
        return [
            self._reply(row, tokens[:length], limit)
            for row, tokens, length, limit in zip(rows, written, ends.lengths, limits, strict=True)
        ]

    def speak(self, row: BatchRow, talker: Talker) -> Reply:
        """Generate one row's reply, and its speech with `talker`."""
        from transformers import StoppingCriteriaList

        inputs = {key: self._to_device(value) for key, value in row.inputs.items()}
        limit = self.max_reply_tokens(row)
        output_with_states = self.model.generate(
            **inputs,
            **self._options | {"output_hidden_states": True},
            max_new_tokens=limit,
            stopping_criteria=StoppingCriteriaList(self._text_end_criteria(row.length)),
            return_dict_in_generate=True,
        )
        tokens = output_with_states.sequences[0, row.length :].tolist()
        reply = self._reply(row, tokens, limit)
        if not reply.text:
            return reply
        if len(tokens) == 1:  # the last token never reaches the Talker
            return replace(reply, notes=(*reply.notes, NO_SPEECH))
        speech, notes = talker.say(
            self.model, inputs, output_with_states, _as_list(self._options["eos_token_id"])
        )
        return replace(reply, speech=speech, notes=(*reply.notes, *notes))

    def _report_partials(
        self, rows: Sequence[BatchRow], start: int, ends: "_RowEnds", ids: Any, *_: Any, **__: Any
    ) -> Any:
        """Pass on each row's reply so far. As a stopping criterion, it stops no row."""
        for row, tokens, length in zip(rows, ids[:, start:].tolist(), ends.lengths, strict=True):
            if row.on_partial:
                row.on_partial(self._reply(row, tokens[:length], self.max_reply_tokens(row)))
        return ids.new_zeros(len(rows)).bool()

    def _text_end_criteria(self, width: int) -> list[Any]:
        """Return the stopping criteria for an end-of-turn marker of several tokens, if any."""
        if (mark := self._end_text) is None:
            return []

        def ended(input_ids: Any, scores: Any, **_: Any) -> Any:
            tails = input_ids[:, width:][:, -len(mark.encode()) :].tolist()
            return input_ids.new_tensor([mark in self._tokenizer.decode(t) for t in tails]).bool()

        return [ended]

    def _to_device(self, value: Any) -> Any:
        import torch

        if not torch.is_tensor(value):
            return value
        # Frame timings, the only flat floats, would lose precision in bfloat16.
        cast = value.is_floating_point() and value.ndim > 1
        return value.to(self._device, self.model.dtype if cast else value.dtype)

    def _reply(self, row: BatchRow, tokens: list[int], limit: int) -> Reply:
        ends = _as_list(self._options["eos_token_id"])
        end = next((at for at, token in enumerate(tokens) if token in ends), None)
        text = self._tokenizer.decode([t for t in tokens[:end] if t not in self._hidden])
        text, ended, _ = text.partition(self._end_text) if self._end_text else (text, "", "")
        return Reply(
            (row.thinking_prefix + text).strip(),
            cut_off=end is None and not ended and len(tokens) >= limit,
            usage={
                "input_tokens": row.length,
                "output_tokens": len(tokens) if end is None else end + 1,
            },
            notes=row.notes,
        )


class _RowEnds:
    """A stopping criterion that ends each row at its own limit, and records its unpadded length."""

    def __init__(self, width: int, limits: Sequence[int], criteria: Sequence[Any]) -> None:
        self.lengths = list(limits)
        self._width = width
        self._criteria = criteria

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        written = input_ids.shape[1] - self._width
        for criterion in self._criteria:
            for row, stopped in enumerate(criterion(input_ids, scores).tolist()):
                if stopped:
                    self.lengths[row] = min(self.lengths[row], written)
        return input_ids.new_tensor(self.lengths) <= written


def _score_only_the_last_token(model: Any) -> None:
    """Compute logits for the last token only. Omni models' logits take gigabytes for videos."""
    if (head := model.get_output_embeddings()) is not None:
        head.register_forward_pre_hook(lambda _, given: (given[0][:, -1:], *given[1:]))


def _as_list(ids: int | list[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else list(ids or [])
