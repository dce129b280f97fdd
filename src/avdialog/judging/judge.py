"""Asking a judge until its verdict is valid."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.models.cached import CachedModel
from avdialog.models.settings import BaselineSettings, RemoteSettings, Settings
from avdialog.models.spec import local_version, open_model
from avdialog.models.turn import Message, Reply, Request, TurnModel
from avdialog.runs.journal import Line

TRIES = 3

#: From what the judge said to a verdict. It raises `InvalidVerdictError` if there is none.
Read = Callable[[str], Mapping[str, Any]]


class InvalidVerdictError(Exception):
    """The judge answered, but not in the form that was asked for."""


def quoted(text: str) -> str:
    """`text` as a JSON string, so that nothing in it can pass for the prompt's own words."""
    return json.dumps(text, ensure_ascii=False)


class Judge:
    """A turn model whose output is validated. It is loaded by `open`, not before.

    An API judge's valid verdicts always go through the response cache; others' do with `cache`.
    """

    def __init__(self, settings: Settings, *, cache: bool = False) -> None:
        if isinstance(settings, BaselineSettings):
            raise InputError(f"{settings.model} cannot judge.", "name a real model in --judge.")
        self.settings = settings
        self._cached = cache or isinstance(settings, RemoteSettings)
        self._model: TurnModel | None = None

    def identity(self) -> dict[str, Any]:
        """All that decides its verdicts."""
        return {"judge": self.settings.identity(), "version": local_version(self.settings)}

    async def open(self) -> TurnModel:
        if self._model is None:
            self._model = open_model(self.settings)
            await self._model.check()
        return self._model

    def window(self, concurrency: int | None) -> int:
        assert self._model is not None
        self._model.concurrency = concurrency or self._model.concurrency
        return self._model.window

    async def close(self) -> None:
        if self._model is not None:
            await self._model.close()

    async def verdict(self, key: str, messages: tuple[Message, ...], read: Read) -> Line:
        """The line for `key`: what `read` makes of the judge's text, or a failure."""
        model = await self.open()
        if self._cached:
            model = CachedModel(model, self.settings, lambda said: not _problem(said, read))
        usage: Counter[str] = Counter()
        said = ""
        try:
            for _ in range(TRIES):
                reply = await model.reply(Request(messages))
                usage.update(reply.usage)
                said, problem = reply.text, _problem(reply, read)
                if not problem:
                    return Line(key, output=read(said), usage=dict(usage))
            problem = f"the judge gave no valid verdict in {TRIES} tries: {problem}."
        except ItemError as error:
            usage.update(error.usage)
            problem = str(error)  # returned, not raised, so that earlier tries' cost is counted
        return Line(
            key, status="failed", output={"error": problem, "said": said}, usage=dict(usage)
        )


def _problem(reply: Reply, read: Read) -> str | None:
    if reply.cut_off or reply.refused:
        return "it was cut off" if reply.cut_off else "it refused"
    try:
        read(reply.text)
    except InvalidVerdictError as error:
        return str(error)
    return None
