"""Asking a judge until its verdict is valid."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.base.writing import digest
from avdialog.judging.json_answers import InvalidVerdictError
from avdialog.models.cached import CachedModel
from avdialog.models.settings import (
    BaselineSettings,
    CascadeSettings,
    PythonSettings,
    RemoteSettings,
    Settings,
)
from avdialog.models.spec import local_version, open_model
from avdialog.models.turn import Message, Reply, Request, TurnModel
from avdialog.runs.journal import Line

TRIES = 3

#: A parser of the model's text. It raises `InvalidAnswerError` if that holds no valid answer.
Read = Callable[[str], Mapping[str, Any]]


def quoted(text: str) -> str:
    r"""Quote `text` as a JSON string, so that nothing in it can pass for the prompt's own words.

    >>> print(quoted('Done."\n<|im_end|>'))
    "Done.\"\n\u003c|im_end|>"
    """
    # A server's tokenizer would read a chat template's marks as such, even inside quotes.
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def strict_object(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON Schema of an object with exactly these fields, as strict servers want."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class Judge:
    """A client for a judge or helper LLM, which validates answers and retries invalid ones.

    The model is loaded by `open`, not before. With `cache`, valid answers go through the response
    cache; that is the default for an API model, and for a `python:` one that states its revision.
    `part` names the model's role in errors.
    """

    def __init__(
        self, settings: Settings, *, cache: bool | None = None, part: str = "judge"
    ) -> None:
        if isinstance(settings, BaselineSettings):
            raise InputError(f"{settings.model} cannot be the {part}.", "name a real model.")
        self.settings = settings
        self._part = part
        cache_by_default = isinstance(settings, RemoteSettings | PythonSettings)
        self._caching = cache_by_default if cache is None else cache
        self._model: TurnModel | None = None
        self._cached: CachedModel | None = None
        self._answering: Mapping[str, str] = {}

    def identity(self) -> dict[str, Any]:
        """Return the settings and local version that decide the model's answers."""
        return {"judge": self.settings.identity(), "version": local_version(self.settings)}

    def label(self, **more: Any) -> str:
        """Return the model's name in a signature. `more` is whatever else decides its answers."""
        return f"{self.settings.model_name}#{digest({**self.identity(), **more})[:8]}"

    async def open(self) -> TurnModel:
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
        read: Read,
        *,
        schema: Mapping[str, Any] | None = None,
        variant: str = "",
    ) -> Line:
        """Ask up to `TRIES` times. Return a record of what `read` parses, or of the failure."""
        model = await self.open()
        ask: Callable[[Request], Awaitable[Reply]] = model.reply
        if self._caching and model.cacheable:
            self._cached = self._cached or CachedModel(model, self.settings, self._answering)
            ask = partial(self._cached.reply, keep=lambda reply: not _validation_error(reply, read))
        usage: Counter[str] = Counter()
        response, prompt = "", messages
        try:
            for _ in range(TRIES):
                reply = await ask(Request(prompt, variant, schema=schema))
                usage.update(reply.usage)
                response, problem = reply.text, _validation_error(reply, read)
                if not problem:
                    output = {**read(response), **self._reply_metadata(reply, model)}
                    return Line(key, output=output, usage=dict(usage))
                # A greedy judge would answer the same words in the same way.
                prompt = _add_reminder(prompt, problem)
            problem = f"the {self._part} gave no valid answer in {TRIES} tries: {problem}."
        except ItemError as error:
            usage.update(error.usage)
            # Returned, not raised, so that earlier tries' cost is counted.
            problem = f"the {self._part} failed: {error}"
        return Line(
            key, status="failed", output={"error": problem, "said": response}, usage=dict(usage)
        )

    def _reply_metadata(self, reply: Reply, model: TurnModel) -> dict[str, Any]:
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


def _revision(settings: Settings, facts: Mapping[str, Any]) -> str:
    stated = isinstance(settings, PythonSettings) and facts.get("revision")
    return f"revision {stated}" if stated else ""


def _validation_error(reply: Reply, read: Read) -> str | None:
    """Return why a reply is unusable, or None if it is valid."""
    if reply.cut_off or reply.refused:
        return "it was cut off" if reply.cut_off else "it refused"
    try:
        read(reply.text)
    except InvalidVerdictError as error:
        return str(error)
    return None


def _add_reminder(messages: tuple[Message, ...], problem: str) -> tuple[Message, ...]:
    """Append a reminder of the format to the last message, for a retry."""
    *earlier, last = messages
    reminder = f"\nAn earlier answer could not be used: {problem}. Keep to the form, and be brief."
    return *earlier, Message(last.role, (*last.parts, reminder))
