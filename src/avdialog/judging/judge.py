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

#: From what the judge said to a verdict. It raises `InvalidVerdictError` if there is none.
Read = Callable[[str], Mapping[str, Any]]


def quoted(text: str) -> str:
    r"""`text` as a JSON string, so that nothing in it can pass for the prompt's own words.

    >>> print(quoted('Done."\n<|im_end|>'))
    "Done.\"\n\u003c|im_end|>"
    """
    # A server's tokenizer would read a chat template's marks as such, even inside quotes.
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def strict_object(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON Schema of an object with just these fields, as strict servers want it."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


class Judge:
    """A turn model whose output is validated. It is loaded by `open`, not before.

    Its valid verdicts go through the response cache with `cache`, which is the default for an API
    model, and for a `python:` one that states its revision. `part` is what errors call it.
    """

    def __init__(
        self, settings: Settings, *, cache: bool | None = None, part: str = "judge"
    ) -> None:
        if isinstance(settings, BaselineSettings):
            raise InputError(f"{settings.model} cannot be the {part}.", "name a real model.")
        self.settings = settings
        self._part = part
        usual = isinstance(settings, RemoteSettings | PythonSettings)
        self._caching = usual if cache is None else cache
        self._model: TurnModel | None = None
        self._cached: CachedModel | None = None
        self._answering: Mapping[str, str] = {}

    def identity(self) -> dict[str, Any]:
        """All that decides its verdicts."""
        return {"judge": self.settings.identity(), "version": local_version(self.settings)}

    def label(self, **more: Any) -> str:
        """Its name in a signature. `more` is whatever else decides its verdicts."""
        return f"{self.settings.model_name}#{digest({**self.identity(), **more})[:8]}"

    async def open(self) -> TurnModel:
        if self._model is None:
            self._model = open_model(self.settings)
            await self._model.check()
        return self._model

    def expect(self, answering: Mapping[str, str]) -> None:
        """Take from the cache only the verdicts of the model that gave a run's earlier ones."""
        self._answering, self._cached = answering, None

    async def hears(self) -> bool:
        """Whether sound reaches it. A cascade gets only the words."""
        transcribed = isinstance(self.settings, CascadeSettings)
        return not transcribed and "audio" in (await self.open()).takes

    def window(self, concurrency: int | None) -> int:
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
        """The line for `key`: what `read` makes of the judge's text, or a failure."""
        model = await self.open()
        ask: Callable[[Request], Awaitable[Reply]] = model.reply
        if self._caching and model.cacheable:
            self._cached = self._cached or CachedModel(model, self.settings, self._answering)
            ask = partial(self._cached.reply, keep=lambda said: not _problem(said, read))
        usage: Counter[str] = Counter()
        said, asked = "", messages
        try:
            for _ in range(TRIES):
                reply = await ask(Request(asked, variant, schema=schema))
                usage.update(reply.usage)
                said, problem = reply.text, _problem(reply, read)
                if not problem:
                    output = {**read(said), **self._about(reply, model)}
                    return Line(key, output=output, usage=dict(usage))
                # A greedy judge would answer the same words in the same way.
                asked = _reminded(asked, problem)
            problem = f"the {self._part} gave no valid answer in {TRIES} tries: {problem}."
        except ItemError as error:
            usage.update(error.usage)
            # Returned, not raised, so that earlier tries' cost is counted.
            problem = f"the {self._part} failed: {error}"
        return Line(
            key, status="failed", output={"error": problem, "said": said}, usage=dict(usage)
        )

    def _about(self, reply: Reply, model: TurnModel) -> dict[str, Any]:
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


def _problem(reply: Reply, read: Read) -> str | None:
    if reply.cut_off or reply.refused:
        return "it was cut off" if reply.cut_off else "it refused"
    try:
        read(reply.text)
    except InvalidVerdictError as error:
        return str(error)
    return None


def _reminded(messages: tuple[Message, ...], problem: str) -> tuple[Message, ...]:
    *earlier, last = messages
    reminder = f"\nAn earlier answer could not be used: {problem}. Keep to the form, and be brief."
    return *earlier, Message(last.role, (*last.parts, reminder))
