"""Changing requests to what a server turns out to demand."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from avdialog.models.remote.body import Body
from avdialog.models.remote.failures import BadRequestError
from avdialog.models.turn import Reply


@dataclass(frozen=True)
class Demand:
    #: How a server's refusal states it.
    words: re.Pattern[str]
    #: The request as the server wants it, or None for one that needs no change.
    meet: Callable[[Body], Body | None]


class Demands:
    """Those of one server. Each costs one refused request, which is not billed."""

    def __init__(self, possible: Sequence[Demand]) -> None:
        self._possible = possible
        self._known: list[Demand] = []

    async def send(self, body: Body, post: Callable[[Body], Awaitable[Reply]]) -> Reply:
        for demand in self._known:
            body = demand.meet(body) or body
        return await self._send(body, post)

    async def _send(self, body: Body, post: Callable[[Body], Awaitable[Reply]]) -> Reply:
        try:
            return await post(body)
        except BadRequestError as error:
            for demand in self._possible:
                if demand.words.search(error.text) and (changed := demand.meet(body)):
                    break
            else:
                raise
        reply = await self._send(changed, post)
        # Only now is it known to be the cause: some errors quote the whole request.
        if demand not in self._known:
            self._known.append(demand)
        return reply
