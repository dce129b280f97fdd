"""LLM client for judges and helper models: parses their JSON answers and retries invalid ones."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.base.writers import digest
from avdialog.models.base import Message, ModelAdapter, Reply, Request
from avdialog.models.cache import CachedModel
from avdialog.models.registry import local_version, open_model
from avdialog.models.settings import (
    BaselineSettings,
    CascadeSettings,
    ModelSettings,
    PythonSettings,
    RemoteSettings,
)
from avdialog.runs.journal import JournalRecord
from avdialog.scoring.json_parser import FoundObject, find_objects, json_value, without_conflicts

#: The field that explains a verdict. Its wording decides nothing.
REASON = "reason"

_SCALAR = r"""["'“]?(-?[0-9]+(?:\.[0-9]+)?|(?i:true|false)\b|(?<=["'“])[^"'”\n]{1,40}(?=["'”]))"""
_MEMBER = re.compile(rf"""["'“]([\w -]{{1,100}}+)["'”]\s*+[:：]\s*+{_SCALAR}""")
_REMARK = re.compile(r"\b(\w++)[* ]*+(?:[:=：]|is|should be)[* ]*+([0-9]+|(?i:true|false))\b")
_MAX_DEPTH = 20

_TRIES = 3

#: A parser of the model's text. It raises `InvalidAnswerError` if that holds no valid answer.
ParseAnswer = Callable[[str], Mapping[str, Any]]


class InvalidAnswerError(Exception):
    """The model answered, but not in the requested format, or with conflicting values."""


def parse_json_answer(
    response: str, fields: Collection[str], shown: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the JSON object in `response` that has `fields` and is not quoted from `shown`.

    Keys are matched whatever their case. Of several objects that differ only in their reasons,
    the last is returned. It is an error if a field has another value elsewhere in `response`.

    >>> parse_json_answer('Here: {"result": {"Right": True, "Reason": "Says "red".",}}', ["right"])
    {'right': True, 'reason': 'Says "red".'}
    """
    if isinstance(decoded := json_value(response), str):  # encoded twice
        response = decoded
    spelling = {_normalise_key(field): field for field in fields}
    spelling |= {field: field for field in fields}
    quotes = [
        inner
        for text in shown
        for parsed in find_objects(text)
        for inner in _objects_in(_normalise_keys(parsed.value, spelling, lenient=True))
    ]
    objects = find_objects(response)
    values = [(parsed, _normalise_keys(parsed.value, spelling)) for parsed in objects]
    own = [(parsed, value) for parsed, value in values if value not in quotes]
    if not own:
        raise InvalidAnswerError("it wrote no JSON object of its own")
    complete = [
        (parsed, inner)
        for parsed, value in own
        for inner in _objects_in(value, fields)
        if inner not in quotes
    ]
    if not complete:
        missing = next(field for field in fields if field not in own[-1][1])
        raise InvalidAnswerError(f'its JSON object lacks "{missing}"')
    last, answer = complete[-1]
    if any(_decision(other) != _decision(answer) for _, other in complete):
        raise InvalidAnswerError("it wrote several JSON objects that disagree")
    incomplete = [value for _, value in own if not any(_objects_in(value, fields))]
    next_start = next((parsed.start for parsed in objects if parsed.start >= last.end), None)
    unparsed = _unparsed_text(response, objects)
    _check_no_conflict(answer, incomplete, unparsed, response[last.end : next_start])
    return answer


def parse_bool(value: Any) -> bool | None:
    """Parse a JSON boolean, quoted or not. Return None for anything else."""
    return {"true": True, "false": False}.get(str(value).strip().lower())


def _normalise_key(key: str) -> str:
    return "_".join(key.casefold().replace("-", " ").split())


def _normalise_keys(
    value: Any, spelling: dict[str, str], depth: int = 0, lenient: bool = False
) -> Any:
    """Return `value` with requested keys in their requested spelling, and other keys normalised."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, list):
        return [_normalise_keys(each, spelling, depth + 1, lenient) for each in value]
    if not isinstance(value, dict):
        return value
    pairs = [
        (
            spelling.get(key) or spelling.get(_normalise_key(key), _normalise_key(key)),
            _normalise_keys(each, spelling, depth + 1, lenient),
        )
        for key, each in value.items()
    ]
    try:
        return dict(pairs) if lenient else without_conflicts(pairs)
    except ValueError as error:
        raise InvalidAnswerError("it gave one field two values") from error


def _objects_in(value: Any, fields: Collection[str] | None = None) -> Iterator[dict[str, Any]]:
    """Yield every object in `value` or, given `fields`, the outermost ones that have them."""
    if isinstance(value, dict):
        if all(field in value for field in fields or ()):
            yield value
            if fields is not None:
                return
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _objects_in(each, fields)


def _decision(value: Any) -> Any:
    """Return the part of an answer that two answers must share to agree: all but reasons."""
    if isinstance(value, dict):
        deciding = (key for key in value if key != REASON or isinstance(value[key], dict))
        return {key: _decision(value[key]) for key in deciding}
    if isinstance(value, list):
        return [_decision(each) for each in value]
    return str(value).strip().casefold().removesuffix(".0")


def _unparsed_text(response: str, objects: Sequence[FoundObject]) -> list[str]:
    """Return the parts of `response` that may hold a member outside any parsed object."""
    ends = [0, *(parsed.end for parsed in objects)]
    starts = [*(parsed.start for parsed in objects), len(response)]
    between = [response[end:start] for end, start in zip(ends, starts, strict=True)]
    return [*between, *(text for parsed in objects for text in parsed.unsure)]


def _check_no_conflict(
    answer: dict[str, Any], partial: Sequence[dict[str, Any]], unparsed: Sequence[str], after: str
) -> None:
    """Raise if an incomplete or broken object, or a remark `after` the answer, contradicts it."""
    given: defaultdict[str, list[Any]] = defaultdict(list)
    for inner in _objects_in(_decision(answer)):
        for key, value in inner.items():
            given[_normalise_key(key)].append(value)
    stated = [
        member for value in partial for inner in _objects_in(value) for member in inner.items()
    ]
    stated += [member for text in unparsed for member in _MEMBER.findall(text)]
    # With several criteria, a score in a remark may be their total.
    stated += [pair for pair in _REMARK.findall(after) if len(given[_normalise_key(pair[0])]) == 1]
    for key, value in stated:
        if any(each != _decision(value) for each in given[_normalise_key(key)]):
            raise InvalidAnswerError(f'it gave "{_normalise_key(key)}" more than one value')


def quote_for_prompt(text: str) -> str:
    r"""Quote `text` as a JSON string, so that nothing in it can pass for the prompt's own words.

    >>> print(quote_for_prompt('Done."\n<|im_end|>'))
    "Done.\"\n\u003c|im_end|>"
    """
    # A server's tokenizer would read a chat template's marks as such, even inside quotes.
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def strict_object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON Schema of an object with exactly these fields, as strict servers want."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class LLMClient:
    """A client for a judge or helper LLM, which validates answers and retries invalid ones.

    The model is loaded by `open`, not before. With `cache`, valid answers go through the response
    cache; that is the default for an API model, and for a `python:` one that states its revision.
    `part` names the model's role in errors.
    """

    def __init__(
        self, settings: ModelSettings, *, cache: bool | None = None, part: str = "judge"
    ) -> None:
        if isinstance(settings, BaselineSettings):
            raise InputError(f"{settings.model} cannot be the {part}.", "name a real model.")
        self.settings = settings
        self._part = part
        cache_by_default = isinstance(settings, RemoteSettings | PythonSettings)
        self._caching = cache_by_default if cache is None else cache
        self._model: ModelAdapter | None = None
        self._cached: CachedModel | None = None
        self._answering: Mapping[str, str] = {}

    def identity(self) -> dict[str, Any]:
        """Return the settings and local version that decide the model's answers."""
        return {"judge": self.settings.identity(), "version": local_version(self.settings)}

    def label(self, **more: Any) -> str:
        """Return the model's name in a signature. `more` is whatever else decides its answers."""
        return f"{self.settings.model_name}#{digest({**self.identity(), **more})[:8]}"

    async def open(self) -> ModelAdapter:
        """Load and check the model, unless it is already open."""
        if self._model is None:
            self._model = open_model(self.settings)
            await self._model.check()
        return self._model

    def expect(self, answering: Mapping[str, str]) -> None:
        """Accept cached answers only from the model that gave this run's earlier ones."""
        self._answering, self._cached = answering, None

    async def hears(self) -> bool:
        """Return whether audio reaches the model. A cascade gets only a transcript."""
        transcribed = isinstance(self.settings, CascadeSettings)
        return not transcribed and "audio" in (await self.open()).takes

    def window(self, concurrency: int | None) -> int:
        """Set the open model's concurrency, and return how many requests to submit at once."""
        assert self._model is not None
        self._model.concurrency = concurrency or self._model.concurrency
        return self._model.window

    async def close(self) -> None:
        model, self._model, self._cached = self._model, None, None
        if model is not None:
            await model.close()

    async def verdict(
        self,
        key: str,
        messages: tuple[Message, ...],
        read: ParseAnswer,
        *,
        schema: Mapping[str, Any] | None = None,
        variant: str = "",
    ) -> JournalRecord:
        """Ask up to `_TRIES` times. Return a record of what `read` parses, or of the failure."""
        model = await self.open()
        ask: Callable[[Request], Awaitable[Reply]] = model.reply
        if self._caching and model.cacheable:
            self._cached = self._cached or CachedModel(model, self.settings, self._answering)
            ask = partial(self._cached.reply, keep=lambda reply: not _validation_error(reply, read))
        usage: Counter[str] = Counter()
        response, prompt = "", messages
        try:
            for _ in range(_TRIES):
                reply = await ask(Request(prompt, variant, schema=schema))
                usage.update(reply.usage)
                response, problem = reply.text, _validation_error(reply, read)
                if not problem:
                    output = {**read(response), **self._reply_metadata(reply, model)}
                    return JournalRecord(key, output=output, usage=dict(usage))
                # A greedy judge would answer the same words in the same way.
                prompt = _add_reminder(prompt, problem)
            problem = f"the {self._part} gave no valid answer in {_TRIES} tries: {problem}."
        except ItemError as error:
            usage.update(error.usage)
            # Returned, not raised, so that earlier tries' cost is counted.
            problem = f"the {self._part} failed: {error}"
        return JournalRecord(
            key, status="failed", output={"error": problem, "said": response}, usage=dict(usage)
        )

    def _reply_metadata(self, reply: Reply, model: ModelAdapter) -> dict[str, Any]:
        # A label is made before the code is loaded, so a stated revision is signed as who answered.
        stages, facts = self.settings.turn_models, model.facts()
        answered_by = reply.answered_by or _revision(stages[-1], facts.get("answer", facts))
        about = {
            "notes": list(reply.notes),
            "answered_by": answered_by,
            "asked_for": answered_by and stages[-1].target,
            "captioned_by": reply.captioned_by or _revision(stages[0], facts.get("see", {})),
            "ignored": list(reply.ignored),
        }
        return {name: value for name, value in about.items() if value}


def _revision(settings: ModelSettings, facts: Mapping[str, Any]) -> str:
    stated = isinstance(settings, PythonSettings) and facts.get("revision")
    return f"revision {stated}" if stated else ""


def _validation_error(reply: Reply, read: ParseAnswer) -> str | None:
    """Return why a reply is unusable, or None if it is valid."""
    if reply.cut_off or reply.refused:
        return "it was cut off" if reply.cut_off else "it refused"
    try:
        read(reply.text)
    except InvalidAnswerError as error:
        return str(error)
    return None


def _add_reminder(messages: tuple[Message, ...], problem: str) -> tuple[Message, ...]:
    """Append a reminder of the format to the last message, for a retry."""
    *earlier, last = messages
    reminder = f"\nAn earlier answer could not be used: {problem}. Keep to the form, and be brief."
    return *earlier, Message(last.role, (*last.parts, reminder))
