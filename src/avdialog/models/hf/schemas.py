"""Constrained decoding to a request's JSON Schema."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError, first_line

#: A small model may never close a string by itself, and would be cut off with no verdict.
MAX_STRING_CHARS = 400
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Schemas:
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
        return {"maxLength": MAX_STRING_CHARS, **schema}
    inner = {name: _with_max_lengths(each) for name, each in schema.get("properties", {}).items()}
    found = {**schema, "properties": inner} if inner else dict(schema)
    return {**found, "items": _with_max_lengths(schema["items"])} if "items" in schema else found
