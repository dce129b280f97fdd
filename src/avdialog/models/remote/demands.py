"""Fixes for requests that a server rejects, learnt from its error messages."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from avdialog.models.remote.body import Body
from avdialog.models.remote.failures import BadRequestError
from avdialog.models.turn import Reply


@dataclass(frozen=True)
class Demand:
    """A change to a request that resolves one known HTTP 400 error."""

    #: Matches the server's error message.
    pattern: re.Pattern[str]
    #: Returns the fixed request, or None if it needs no change.
    apply: Callable[[Body], Body | None]


class Demands:
    """Applies the fixes that one server needs. Learning each costs one unbilled request."""

    def __init__(self, possible: Sequence[Demand]) -> None:
        self._possible = possible
        self._known: list[Demand] = []

    async def send(self, body: Body, post: Callable[[Body], Awaitable[Reply]]) -> Reply:
        """Post `body` with the known fixes. If another fix matches the error, retry with it."""
        for demand in self._known:
            body = demand.apply(body) or body
        return await self._send(body, post)

    async def _send(self, body: Body, post: Callable[[Body], Awaitable[Reply]]) -> Reply:
        try:
            return await post(body)
        except BadRequestError as error:
            for demand in self._possible:
                if demand.pattern.search(error.text) and (changed := demand.apply(body)):
                    break
            else:
                raise
        reply = await self._send(changed, post)
        # Only success confirms the cause, since some errors quote the whole request.
        if demand not in self._known:
            self._known.append(demand)
        return reply
