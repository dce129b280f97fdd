"""Asking a judge until its verdict is valid."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from avdialog.base.errors import InputError
from avdialog.models.settings import BaselineSettings, Settings
from avdialog.models.spec import open_model
from avdialog.models.turn import Message, Request, TurnModel
from avdialog.runs.journal import Line

TRIES = 3


class InvalidVerdictError(Exception):
    """The judge answered, but not in the form that was asked for."""


def quoted(text: str) -> str:
    """`text` as a JSON string, so that nothing in it can pass for the prompt's own words."""
    return json.dumps(text, ensure_ascii=False)


class Judge:
    """A turn model whose output is validated. It is loaded by `open`, not before."""

    def __init__(self, settings: Settings) -> None:
        if isinstance(settings, BaselineSettings):
            raise InputError(f"{settings.model} cannot judge.", "name a real model in --judge.")
        self.settings = settings
        self._model: TurnModel | None = None

    async def open(self) -> TurnModel:
        if self._model is None:
            self._model = open_model(self.settings)
            await self._model.check()
        return self._model

    async def close(self) -> None:
        if self._model is not None:
            await self._model.close()

    async def verdict(
        self, key: str, messages: tuple[Message, ...], read: Callable[[str], Mapping[str, Any]]
    ) -> Line:
        """The line for `key`: what `read` makes of the judge's text, or a failure."""
        model = await self.open()
        usage: Counter[str] = Counter()
        for _ in range(TRIES):
            reply = await model.reply(Request(messages))
            usage.update(reply.usage)
            try:
                if reply.cut_off or reply.refused:
                    raise InvalidVerdictError("it was cut off" if reply.cut_off else "it refused")
                return Line(key, output=read(reply.text), usage=dict(usage))
            except InvalidVerdictError as error:
                problem = f"the judge gave no valid verdict in {TRIES} tries: {error}."
        output = {"error": problem, "said": reply.text}
        return Line(key, status="failed", output=output, usage=dict(usage))
